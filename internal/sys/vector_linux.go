package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Vector lists up to MaxVector buffers for one system call.
type Vector struct {
	buffers []unix.Iovec
	message unix.Msghdr
}

// Reset empties the vector, and lets go of its buffers.
func (v *Vector) Reset() {
	clear(v.buffers)
	v.buffers = v.buffers[:0]
}

// Len returns the number of buffers.
func (v *Vector) Len() int { return len(v.buffers) }

// Add appends a buffer.
func (v *Vector) Add(b []byte) {
	buffer := unix.Iovec{Base: unsafe.SliceData(b)}
	buffer.SetLen(len(b))
	v.buffers = append(v.buffers, buffer)
}

// Send writes to a socket that doesn't block.
func (v *Vector) Send(fd uintptr) (int, error) {
	return v.socketCall(unix.SYS_SENDMSG, fd, unix.MSG_NOSIGNAL)
}

// Receive reads from a socket that doesn't block.
func (v *Vector) Receive(fd uintptr) (int, error) { return v.socketCall(unix.SYS_RECVMSG, fd, 0) }

// socketCall keeps its processor, like any bounded copy. Telling the scheduler would make it hand
// the processor to another thread in every call, which costs a tenth of the throughput.
func (v *Vector) socketCall(trap, fd, flags uintptr) (int, error) {
	v.message = unix.Msghdr{Iov: &v.buffers[0]}
	v.message.SetIovlen(len(v.buffers))
	for {
		n, _, errno := unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&v.message)), flags)
		if errno == 0 {
			return int(n), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// RemoteRange is a range of another process's memory, laid out as an iovec.
type RemoteRange struct {
	Address uintptr
	Len     uintptr
}

// CrossCopy copies between the vector and another process. It stops short at a memory fault. A short
// one keeps its processor, which it would otherwise have to wait to get back.
func (v *Vector) CrossCopy(pid int, remote []RemoteRange, write bool) (int, error) {
	trap := uintptr(unix.SYS_PROCESS_VM_READV)
	if write {
		trap = unix.SYS_PROCESS_VM_WRITEV
	}
	var bytes, n uintptr
	var errno unix.Errno
	for _, r := range remote {
		bytes += r.Len
	}
	if bytes <= ShortCrossCopy {
		n, _, errno = unix.RawSyscall6(trap, uintptr(pid), uintptr(unsafe.Pointer(&v.buffers[0])), uintptr(len(v.buffers)),
			uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	} else {
		n, _, errno = unix.Syscall6(trap, uintptr(pid), uintptr(unsafe.Pointer(&v.buffers[0])), uintptr(len(v.buffers)),
			uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// TryWrite writes what a socket takes at once, which after an error is nothing.
func TryWrite(fd uintptr, b []byte) int {
	// Unlike a raw call, this one tells the race detector that it comes before the matching read.
	n, _ := syscall.Write(int(fd), b)
	return max(n, 0)
}

// WakeAt makes a socket count as readable only once it holds that many bytes. It is a hint.
func WakeAt(fd uintptr, bytes int) {
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes)
}

// Yield lets another thread have this core.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
