package sys

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// KernelTimer calls a function when its time is up. Unlike one of Go's, it wakes no thread at a time
// from which it has been moved.
type KernelTimer struct {
	file  *os.File
	raw   syscall.RawConn
	set   func(fd uintptr)
	value unix.ItimerSpec
}

// NewKernelTimer returns nil if it can't have a descriptor.
func NewKernelTimer(fire func()) *KernelTimer {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil
	}
	t := &KernelTimer{file: os.NewFile(uintptr(fd), "timerfd")}
	t.raw, _ = t.file.SyscallConn() // fails only for a nil file
	t.set = func(fd uintptr) {
		_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&t.value)), 0, 0, 0)
	}
	go func() {
		for expirations := make([]byte, 8); ; fire() {
			if _, err := t.file.Read(expirations); err != nil {
				return
			}
		}
	}()
	return t
}

// Reset sets the timer, from now. One call may run at a time.
func (t *KernelTimer) Reset(after time.Duration) {
	t.value.Value = unix.NsecToTimespec(int64(after))
	_ = t.raw.Control(t.set) // fails only after Close
}

// Close stops the timer for good.
func (t *KernelTimer) Close() { t.file.Close() }
