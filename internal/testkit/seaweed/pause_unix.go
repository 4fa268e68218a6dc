//go:build unix

package seaweed

import "syscall"

// Pause freezes the server: connections stay open and nothing answers.
func (s *Server) Pause() { _ = s.process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *Server) Resume() { _ = s.process.Signal(syscall.SIGCONT) }
