package sys

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// PollerYield lets a busy goroutine give way to those that wait for the network. runtime.Gosched
// doesn't: while anything is runnable, Go looks at its sockets only every 10 ms. A nil one never yields.
type PollerYield struct {
	mu    sync.Mutex
	event *os.File
	raw   syscall.RawConn
	step  func(fd uintptr) bool
	rung  bool
	one   [8]byte
}

// NewPollerYield returns nil if it can't have a descriptor.
func NewPollerYield() *PollerYield {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil
	}
	y := &PollerYield{event: os.NewFile(uintptr(fd), "eventfd"), one: [8]byte{1}}
	y.raw, _ = y.event.SyscallConn() // fails only for a nil file
	y.step = func(fd uintptr) bool {
		if y.rung = !y.rung; y.rung {
			return TryWrite(fd, y.one[:]) == 0
		}
		return true
	}
	return y
}

// Yield waits for an event that it has just raised itself, which only a poll can deliver. It
// returns false without yielding if another goroutine is doing so.
func (y *PollerYield) Yield() bool {
	if y == nil || !y.mu.TryLock() {
		return false
	}
	defer y.mu.Unlock()
	y.rung = false
	return y.raw.Read(y.step) == nil
}

// Close frees the descriptor.
func (y *PollerYield) Close() {
	if y != nil {
		y.event.Close()
	}
}
