package sys

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Process is the other end of a Unix connection. It takes both the socket and a pidfd to see it
// end: a forked child keeps the socket open, and an exec leaves the pidfd alive.
type Process struct {
	// PID is 0 if the process is outside this PID namespace.
	PID, UID int
	conn     *net.UnixConn
	pidfd    *os.File
}

// PeerProcess starts watching. Where the kernel gives no pidfd, only the socket is watched.
func PeerProcess(conn *net.UnixConn) *Process {
	p := &Process{conn: conn}
	_ = control(conn, func(fd int) {
		if cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			p.PID, p.UID = int(cred.Pid), int(cred.Uid)
		}
		pidfd, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		if err != nil && p.PID != 0 { // before Linux 6.5
			pidfd, err = unix.PidfdOpen(p.PID, 0)
		}
		if err == nil {
			_ = unix.SetNonblock(pidfd, true)
			p.pidfd = os.NewFile(uintptr(pidfd), "pidfd")
		}
	})
	return p
}

func ready(fd int, events int16) bool {
	poll := [1]unix.PollFd{{Fd: int32(fd), Events: events}}
	n, _ := Retried(func() (int, error) { return unix.Poll(poll[:], 0) })
	return n > 0
}

// Wait returns true when the process has exited, and false if it can't tell or Close was called.
func (p *Process) Wait() bool {
	if p.pidfd == nil {
		return false
	}
	raw, err := p.pidfd.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool { return ready(int(fd), unix.POLLIN) }) == nil
}

// Exited is false if it can't tell.
func (p *Process) Exited() (exited bool) {
	if p.pidfd != nil {
		_ = control(p.pidfd, func(fd int) { exited = ready(fd, unix.POLLIN) })
	}
	return exited
}

// Lifeline returns a function that says, without allocating, whether the process has exited,
// replaced itself or closed the connection. It must not be called once either is closed here.
func (p *Process) Lifeline() (cut func() bool) {
	socket, pidfd := -1, -1
	_ = control(p.conn, func(fd int) { socket = fd })
	if p.pidfd != nil {
		_ = control(p.pidfd, func(fd int) { pidfd = fd })
	}
	return func() bool { return ready(socket, unix.POLLRDHUP) || ready(pidfd, unix.POLLIN) }
}

// Close stops watching. The connection stays open.
func (p *Process) Close() {
	if p.pidfd != nil {
		p.pidfd.Close()
	}
}
