//go:build linux

package nixl

import (
	"cmp"
	"context"
	"sync/atomic"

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

	table table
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

func (a *Agent) reach(name string) (*ferry.Peer, error) {
	a.mu.Lock()
	r, err := a.find(name)
	a.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return r.dial(r.ctx)
}

// Connect waits for a session.
func (a *Agent) Connect(name string) error {
	_, err := a.reach(name)
	return err
}

// Notify sends a notification. It waits only for a session, or for a peer whose inbox is full.
func (a *Agent) Notify(name string, message []byte) error {
	peer, err := a.reach(name)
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
