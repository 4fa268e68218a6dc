package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime keeps these two for callers outside it: go.dev/issue/67401.

//go:linkname enterBlockingCall runtime.entersyscallblock
func enterBlockingCall()

//go:linkname exitCall runtime.exitsyscall
func exitCall()

// AwaitDisk is preadv or pwritev for a call that is sure to sleep. It frees its processor at once.
// The scheduler would take some 70 µs to notice, and so let only a few calls be in flight.
func (v *Vector) AwaitDisk(fd int, write bool, offset int64) (int, error) {
	trap := uintptr(unix.SYS_PREADV)
	if write {
		trap = unix.SYS_PWRITEV
	}
	moved, errno := blockingCall(trap, uintptr(fd), unsafe.Pointer(&v.buffers[0]), uintptr(len(v.buffers)), offset)
	if errno != 0 {
		return 0, errno
	}
	return int(moved), nil
}

//go:nosplit
//go:norace
func blockingCall(trap, fd uintptr, buffers unsafe.Pointer, count uintptr, offset int64) (uintptr, syscall.Errno) {
	enterBlockingCall()
	moved, _, errno := syscall.RawSyscall6(trap, fd, uintptr(buffers), count, uintptr(offset), uintptr(offset>>32), 0)
	exitCall()
	return moved, errno
}
