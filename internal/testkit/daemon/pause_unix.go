//go:build unix

package daemon

import "syscall"

// Pause freezes the server: connections stay open and nothing answers.
func (p *Process) Pause() { _ = p.process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { _ = p.process.Signal(syscall.SIGCONT) }
