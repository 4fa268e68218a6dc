package ferry

import (
	"context"

	"github.com/ferry/ferry/internal/engine"
)

// A Peer is one session with another agent, in both directions. Its loss is final, and frees
// everything; [Agent.Connect] then gives a new one, with which old keys and lists still work.
type Peer struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice
	receiver
	core *engine.Peer
}

func newPeer(p *engine.Peer) any {
	return &Peer{receiver: receiver{hub: p.Channel().Hub(), channel: p.Channel()}, core: p}
}

func facade(p *engine.Peer) *Peer { return p.Facade().(*Peer) }

// Name returns the other agent's name.
func (p *Peer) Name() string { return p.core.Name() }

// Close sends what is queued and ends the session. Operations end with [ErrClosed] here, and with
// [ErrPeerLost] at the other agent. Closing [Agent.Self] does nothing.
func (p *Peer) Close() error { return p.wrap("close peer", p.core.Close()) }

// Done is closed when the peer is lost or closed.
func (p *Peer) Done() <-chan struct{} { return p.core.Done() }

// Err is nil while the session lives, and then says why it ended.
func (p *Peer) Err() error {
	if err := p.core.Err(); err != nil {
		return newError("session", p.Name(), "", err)
	}
	return nil
}

// Lookup returns the key of the peer's open region of that name, or [ErrNotFound].
func (p *Peer) Lookup(ctx context.Context, name string) (Key, error) {
	key, err := p.core.Lookup(ctx, name)
	return Key{key: key}, p.wrap("lookup", err)
}

// Prepare checks that the peer holds every key of the list, and warms the routes to them. It is
// optional: a first transfer otherwise does the same.
func (p *Peer) Prepare(ctx context.Context, l *List) error {
	return p.wrap("prepare", p.core.Prepare(ctx, l.core()))
}

// Read copies the peer's remote blocks into the local ones, and waits.
func (p *Peer) Read(ctx context.Context, local, remote Span) error {
	return p.move(ctx, Read, local, remote)
}

// Write copies the local blocks into the peer's remote ones, and waits.
func (p *Peer) Write(ctx context.Context, local, remote Span) error {
	return p.move(ctx, Write, local, remote)
}

func (p *Peer) move(ctx context.Context, op Op, local, remote Span) error {
	localList, err := newList([]Span{local})
	if err != nil {
		return p.wrap(op.String(), err)
	}
	remoteList, err := newList([]Span{remote})
	if err != nil {
		return p.wrap(op.String(), err)
	}
	t, err := p.NewTransfer(Request{Op: op, Local: localList.All(), Remote: remoteList.All()})
	if err != nil {
		return err
	}
	return t.wrap(t.core.Run(ctx))
}

// Flush returns when every earlier WRITE to the peer, failed ones too, has landed or never will,
// and every earlier message and notification is queued there. It also waits for the atomics that
// were cancelled.
func (p *Peer) Flush(ctx context.Context) error { return p.wrap("flush", p.core.Flush(ctx)) }
