//go:build !unix

package seaweed

// Pause needs Unix signals.
func (s *Server) Pause() { panic("seaweed: this system cannot pause a process") }

// Resume undoes Pause.
func (s *Server) Resume() {}
