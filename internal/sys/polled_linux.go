package sys

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/fault"
)

// Socket is a TCP connection that Go's poller sees only while it is watched. In that poller each
// packet would wake a thread, although a goroutine is polling for it, and double the latency.
// No Read or Write may overlap or follow Close.
type Socket struct {
	fd, epoll int
	// poller is epoll, as Go's own poller waits for it.
	poller *os.File
	raw    syscall.RawConn
	fired  func(fd uintptr) bool
	both   Vector

	mu      sync.Mutex
	watched Readiness
	event   unix.EpollEvent
}

// NewSocket duplicates a connection. The caller closes the original before it uses the copy.
func NewSocket(conn *net.TCPConn) (*Socket, error) {
	s := &Socket{}
	var err error
	if s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, fault.Shortage(os.NewSyscallError("epoll_create1", err))
	}
	_ = unix.SetNonblock(s.epoll, true) // which makes NewFile poll it
	s.poller = os.NewFile(uintptr(s.epoll), "epoll")
	s.raw, _ = s.poller.SyscallConn() // fails only for a nil file
	err = net.ErrClosed
	if _ = control(conn, func(fd int) { s.fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }); err != nil {
		s.poller.Close()
		return nil, fault.Shortage(os.NewSyscallError("fcntl", err))
	}
	if err := unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLONESHOT}); err != nil {
		s.Close()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	var events [1]unix.EpollEvent
	s.fired = func(fd uintptr) bool {
		n, _ := unix.EpollWait(int(fd), events[:], 0)
		return n != 0
	}
	return s, nil
}

// Read returns 0 and no error if nothing has come.
func (s *Socket) Read(b []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 0, 0, 0)
	switch {
	case errno == unix.EAGAIN || errno == unix.EINTR:
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}

// Write returns how much the socket took. A failure shows at Read.
func (s *Socket) Write(b []byte) int { return s.send(b, unix.MSG_NOSIGNAL) }

// WriteMore is Write for bytes that need no packet of their own, since a Write will follow.
func (s *Socket) WriteMore(b []byte) int { return s.send(b, unix.MSG_NOSIGNAL|unix.MSG_MORE) }

// WriteBoth is Write for two buffers in a row.
func (s *Socket) WriteBoth(first, second []byte) int {
	s.both.Add(first)
	s.both.Add(second)
	n, _ := s.both.Send(uintptr(s.fd))
	s.both.Reset()
	return n
}

func (s *Socket) send(b []byte, flags uintptr) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), flags, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// Watch says whether Wait should return when the socket is ready in that way, or is so already.
func (s *Socket) Watch(r Readiness, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watched := s.watched &^ r
	if on {
		watched |= r
	}
	if watched != s.watched && s.fd >= 0 {
		s.watched, s.event.Events = watched, uint32(watched)|unix.EPOLLONESHOT
		_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_MOD, s.fd, &s.event) // a change needs no memory
	}
}

// Wait returns for what is watched, a failure or Close. After it nothing is watched.
func (s *Socket) Wait() {
	_ = s.raw.Read(s.fired)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched = 0
}

// AllAcknowledged says whether the other host has acknowledged every byte written.
func (s *Socket) AllAcknowledged() bool { return allAcknowledged(s.fd) }

// Close closes the connection.
func (s *Socket) Close() {
	s.mu.Lock()
	unix.Close(s.fd)
	s.fd = -1
	s.mu.Unlock()
	s.poller.Close()
}
