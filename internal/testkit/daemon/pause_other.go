//go:build !unix

package daemon

// Pause needs Unix signals.
func (p *Process) Pause() { panic("daemon: this system cannot pause a process") }

// Resume undoes Pause.
func (p *Process) Resume() {}
