package session

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// dawdler uses up all the time for delivering, and then needs some more to end.
type dawdler struct {
	Handler
	toEnd time.Duration
}

func (dawdler) Opened()                     {}
func (dawdler) Beat()                       {}
func (dawdler) Deliver(ctx context.Context) { <-ctx.Done() }
func (d dawdler) Ended(error)               { time.Sleep(d.toEnd) }

func TestClosingHasAShortGraceAfterItsDeadline(t *testing.T) {
	for toEnd, want := range map[time.Duration]error{99 * time.Millisecond: nil, 101 * time.Millisecond: fault.ErrBusy} {
		t.Run(toEnd.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startOverPipe(t, dawdler{toEnd: toEnd})
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				testkit.Want(t, s.Close(ctx, fault.ErrClosed), want)
			})
		})
	}
}

// startOverPipe returns a session whose peer only reads. It has no socket, which would stop synctest's clock.
func startOverPipe(t *testing.T, h Handler) *Session {
	e, err := NewEndpoint(Config{Timeout: time.Minute, Log: slog.New(slog.DiscardHandler), NewHandler: func(*Session) Handler { return h }})
	testkit.Must(t, err)
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.newSession(wire.SessionID{}, wire.Profile{Timeout: time.Minute}, nil, near, []wire.Rail{{}}, nil)
	s.start(near, wire.Terms{})
	t.Cleanup(func() { <-s.quiet })
	return s
}
