package session

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/fault"
)

// refusals keeps a stranger from flooding the log.
type refusals struct {
	mu       sync.Mutex
	logged   time.Time
	unlogged int
}

// refused tells of a dialler that speaks the protocol and may not come in. Port scans and health checks
// pass in silence.
func (e *Endpoint) refused(conn net.Conn, why error) {
	if !errors.Is(why, fault.ErrAuth) && !errors.Is(why, fault.ErrUnreachable) {
		return
	}
	e.cfg.Failed("accept peer", why)
	r := &e.refusals
	r.mu.Lock()
	r.unlogged++
	count, due := r.unlogged, time.Since(r.logged) >= time.Second
	if due {
		r.logged, r.unlogged = time.Now(), 0
	}
	if r.mu.Unlock(); due {
		e.cfg.Log.Warn("connection refused", "from", conn.RemoteAddr().String(), "error", why, "count", count)
	}
}

// logEnd is given the error with which the last connection ended.
func (s *Session) logEnd(last error) {
	cfg := &s.endpoint.cfg
	switch cause := s.Err(); {
	case errors.Is(cause, fault.ErrClosed):
		cfg.Log.Info("peer closed", "peer", s.peer.Name)
	case errors.Is(last, errBye):
		cfg.Log.Info("peer left", "peer", s.peer.Name)
	default:
		cfg.Failed("session", cause)
		cfg.Log.Warn("peer lost", "peer", s.peer.Name, "error", cause)
	}
}
