//go:build unix

package daemon

import "syscall"

// Pause freezes the server: connections stay open and nothing answers.
// It waits for that, since threads run on for a moment after the signal.
func (p *Process) Pause() {
	if p.process.Signal(syscall.SIGSTOP) == nil {
		_, _ = syscall.Wait4(p.process.Pid, nil, syscall.WUNTRACED, nil)
	}
}

// Resume undoes Pause.
func (p *Process) Resume() { _ = p.process.Signal(syscall.SIGCONT) }
