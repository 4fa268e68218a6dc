//go:build linux

package nixl

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/wire"
)

// A remote is one incarnation of an agent, from when its metadata is loaded until it is forgotten.
// It outlives sessions.
type remote struct {
	agent       *Agent
	name        string
	incarnation wire.Incarnation
	ticket      string
	// ctx bounds this side's transfers.
	ctx    context.Context
	forget context.CancelCauseFunc
	peer   atomic.Pointer[ferry.Peer]

	// The agent's lock guards the rest.
	dialling     *attempt
	predecessors []wire.Incarnation
	table        table
	// newest is the greatest serial seen, and whole the generation of the newest full metadata.
	newest, whole uint64
}

func (a *Agent) newRemote(name string, incarnation wire.Incarnation, ticket string) *remote {
	r := &remote{agent: a, name: name, incarnation: incarnation, ticket: ticket}
	r.ctx, r.forget = context.WithCancelCause(a.ctx)
	return r
}

// find needs the agent's lock.
func (a *Agent) find(name string) (*remote, error) {
	if name == a.self.name {
		return a.self, nil
	}
	if r := a.remotes[name]; r != nil {
		return r, nil
	}
	return nil, refuse(NotFound, "no metadata of agent %q has been added", name)
}

func (r *remote) forgotten() error { return context.Cause(r.ctx) }

// session returns the live one, or nil.
func (r *remote) session() *ferry.Peer {
	if peer := r.peer.Load(); peer != nil && peer.Err() == nil {
		return peer
	}
	return nil
}

func (r *remote) dial(ctx context.Context) (*ferry.Peer, error) {
	if peer := r.session(); peer != nil {
		return peer, nil
	}
	peer, err := r.agent.core.Connect(ctx, r.ticket)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), refuse(RemoteDisconnect, "agent %q: %w", r.name, err))
	}
	r.peer.Store(peer)
	return peer, nil
}

// Connect waits for a session.
func (a *Agent) Connect(name string) error {
	a.mu.Lock()
	r, err := a.find(name)
	a.mu.Unlock()
	if err == nil {
		_, err = r.dial(r.ctx)
	}
	return err
}

// redialPatience is how long after the start of a dial a notification still waits for it, once the
// agent has been lost or unreachable. Programs send their heartbeats to all peers from one loop.
const redialPatience = 250 * time.Millisecond

// An attempt is a dial that callers share.
type attempt struct {
	// ended closes once peer and err are set.
	ended    chan struct{}
	peer     *ferry.Peer
	err      error
	deadline time.Time
}

// dialInBackground needs the agent's lock.
func (r *remote) dialInBackground() *attempt {
	d := &attempt{ended: make(chan struct{}), deadline: time.Now().Add(2 * r.agent.cfg.PeerTimeout)}
	if r.dialling != nil {
		select {
		case <-r.dialling.ended:
			d.deadline = time.Now().Add(redialPatience)
		default:
			return r.dialling
		}
	}
	r.dialling = d
	go func() {
		defer close(d.ended)
		d.peer, d.err = r.dial(r.ctx)
	}()
	return d
}

func (a *Agent) reachSoon(name string) (*ferry.Peer, error) {
	a.mu.Lock()
	r, err := a.find(name)
	if err != nil {
		a.mu.Unlock()
		return nil, err
	}
	if peer := r.session(); peer != nil {
		a.mu.Unlock()
		return peer, nil
	}
	d := r.dialInBackground()
	a.mu.Unlock()
	select {
	case <-d.ended:
		return d.peer, d.err
	case <-time.After(time.Until(d.deadline)):
		return nil, refuse(RemoteDisconnect, "agent %q was lost, and has not answered since", name)
	}
}

// Notify sends a notification. It waits for the first session, and for a peer whose inbox is full.
func (a *Agent) Notify(name string, message []byte) error {
	peer, err := a.reachSoon(name)
	if err != nil {
		return err
	}
	ctx, cancel := a.patience(a.ctx)
	defer cancel()
	return peer.Notify(ctx, message)
}

// Remove forgets an agent and cancels this side's transfers. The session stays, for the other side's.
func (a *Agent) Remove(name string) error {
	a.removeIf(name, func(*remote) bool { return true })
	return nil
}

func (a *Agent) removeIf(name string, meant func(*remote) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.remotes[name]; r != nil && meant(r) {
		r.forget(refuse(NotFound, "agent %q has been removed since this handle was made", name))
		delete(a.remotes, name)
	}
}
