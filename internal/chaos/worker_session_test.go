//go:build linux

package chaos

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry"
)

var errCancelled = errors.New("cancelled")

// kinds are the errors that some fault can explain.
var kinds = []error{errCancelled, ferry.ErrStale, ferry.ErrPeerLost, ferry.ErrClosed, ferry.ErrUnreachable, ferry.ErrBusy}

// A Failure is an error on its way to the conductor.
type Failure struct {
	Op, Text string
	// Kind is an index into kinds, or -1.
	Kind int
	// OutOfTries says that ferry may have stopped trying. The conductor sets it, since it knows the faults.
	OutOfTries bool
}

func (f Failure) is(kind error) bool { return f.Kind >= 0 && errors.Is(kinds[f.Kind], kind) }

// An Outcome is what any operation reports.
type Outcome struct {
	Failures []Failure
	Session  int
	// Unsettled says that something may still land at the peer.
	Unsettled bool
}

func (o *Outcome) failures() []Failure { return o.Failures }

func (o *Outcome) failed(op string, err error) bool {
	if err != nil {
		kind := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
		o.Failures = append(o.Failures, Failure{Op: op, Text: err.Error(), Kind: kind})
	}
	return err != nil
}

type session struct {
	*ferry.Peer
	id     int
	ticket string
	// lastNote is a notification that is known to have been handed over.
	lastNote atomic.Int64
}

// sessions are the live ones that this worker has used.
type sessions struct {
	mu   sync.Mutex
	last int
	live map[*ferry.Peer]*session
}

func (w *Worker) connect(ticket string, o *Outcome) *session {
	peer, err := w.agent.Connect(context.Background(), ticket)
	if o.failed("connect", err) {
		return nil
	}
	s := &w.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live == nil {
		s.live = map[*ferry.Peer]*session{}
	}
	if s.live[peer] == nil {
		s.last++
		s.live[peer] = &session{Peer: peer, id: s.last, ticket: ticket}
	}
	if o.Session == 0 {
		o.Session = s.live[peer].id
	}
	return s.live[peer]
}

func (s *sessions) list() []*session {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.live, func(p *ferry.Peer, _ *session) bool { return p.Err() != nil })
	return slices.Collect(maps.Values(s.live))
}

// settle sees to it that nothing more lands at the peer: by a Flush, or by a session that replaces a lost one.
func (w *Worker) settle(s *session, o *Outcome) {
	if o.failed("flush", s.Flush(context.Background())) {
		o.Unsettled = s.Err() == nil || w.connect(s.ticket, o) == nil
	}
}

func (w *Worker) Flush(ticket string, o *Outcome) error {
	if s := w.connect(ticket, o); s != nil {
		o.failed("flush", s.Flush(context.Background()))
	}
	return nil
}

func (w *Worker) Lives(id int, lives *bool) error {
	*lives = slices.ContainsFunc(w.sessions.list(), func(s *session) bool { return s.id == id })
	return nil
}

func (w *Worker) ClosePeer(name string, o *Outcome) error {
	if peer, ok := w.agent.Peer(name); ok {
		o.failed("close peer", peer.Close())
	}
	return nil
}

// AwaitLoss returns the time by which the sessions with that agent had ended.
func (w *Worker) AwaitLoss(ticket string, at *time.Time) error {
	for _, s := range w.sessions.list() {
		if s.ticket == ticket {
			<-s.Done()
		}
	}
	*at = time.Now()
	return nil
}
