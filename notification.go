package ferry

import (
	"context"
	"errors"

	"github.com/ferry/ferry/internal/engine"
)

// A Notification is a short message from a peer, sent by [Peer.Notify] or after a transfer's data.
type Notification struct {
	_ struct{}

	// From is the session on which it came.
	From *Peer
	// Data is the caller's to keep.
	Data []byte
}

// Notify sends the peer a message of at most 1 MiB. It arrives once and in order, unless the peer
// is lost. Notify waits while the peer has 4 MiB of this agent's notifications unread, each of
// which counts 64 bytes more than its length.
func (p *Peer) Notify(ctx context.Context, msg []byte) error {
	return p.wrap("notify", p.core.Notify(ctx, msg, true))
}

// TryNotify is [Peer.Notify] if that needs no wait, and otherwise returns [ErrWouldBlock].
func (p *Peer) TryNotify(msg []byte) error {
	err := p.core.Notify(context.Background(), msg, false)
	if errors.Is(err, ErrWouldBlock) {
		return err
	}
	return p.wrap("notify", err)
}

// NextNotification waits for a notification from any peer. Those that arrived before their sender
// was lost, or before the agent was closed, can still be read.
func (a *Agent) NextNotification(ctx context.Context) (Notification, error) {
	return a.notification(a.core.NextNotification(ctx))
}

// TryNotification returns a notification that has already arrived, or [ErrWouldBlock].
func (a *Agent) TryNotification() (Notification, error) {
	return a.notification(a.core.TryNotification())
}

func (a *Agent) notification(n engine.Notification, err error) (Notification, error) {
	if err == nil {
		return Notification{From: facade(n.From), Data: n.Data}, nil
	}
	if errors.Is(err, ErrWouldBlock) { // left bare, so that polling allocates nothing
		return Notification{}, err
	}
	return Notification{}, a.wrap("receive notification", err)
}
