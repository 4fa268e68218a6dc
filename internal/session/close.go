package session

import (
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/internal/fault"
)

// Fail loses the peer.
func (s *Session) Fail(why error) {
	s.end(fault.New(fault.ErrPeerLost, "%s", why))
	s.hangUp()
}

var errBye = errors.New("it closed the session")

// sayBye returns when what is queued has been delivered. A Unix socket has done so once it has taken
// the bytes. TCP may drop them if closed too early, so it waits for the peer's word or, if the peer
// is stopped, for its kernel's.
func (s *Session) sayBye(ctx context.Context) {
	delivered := s.out.finish(!s.Local())
	for {
		select {
		case <-time.After(500 * time.Millisecond):
			if !s.out.reachedHost() {
				continue
			}
		case <-delivered:
		case <-s.onWire.Done():
		case <-ctx.Done():
		}
		return
	}
}

// Close ends the session for a cause, delivers what is queued, and waits until it is quiet.
func (s *Session) Close(ctx context.Context, cause error) error {
	s.end(cause)
	s.handler.Deliver(ctx)
	s.sayBye(ctx)
	s.hangUp()
	select {
	case <-s.quiet:
		return nil
	case <-ctx.Done():
	}
	// The time may have gone on delivering, or while this process was stopped.
	select {
	case <-s.quiet:
		return nil
	case <-time.After(100 * time.Millisecond):
		return fault.New(fault.ErrBusy, "a store or a GPU has not returned from an operation with peer %q", s.peer.Name)
	}
}
