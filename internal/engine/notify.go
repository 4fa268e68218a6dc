package engine

import (
	"bytes"
	"cmp"
	"context"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/mailbox"
	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/wire"
)

// creditStep is how much credit goes back at a time.
const creditStep = 64 << 10

// Notification is behind ferry.Notification.
type Notification struct {
	From *Peer
	Data []byte
}

// Notify sends a notification, and waits for room if the peer has none.
func (p *Peer) Notify(ctx context.Context, message []byte, wait bool) error {
	if err := cmp.Or(mailbox.Check(message), p.usable(ctx)); err != nil {
		return err
	}
	switch cost := mailbox.Cost(message); {
	case p.credit.TryTake(cost):
	case !wait:
		return fault.ErrWouldBlock
	case !p.credit.Take(ctx, p.Done(), cost):
		return p.usable(ctx)
	}
	p.notifying.Lock()
	defer p.notifying.Unlock()
	return p.deliver(message)
}

// deliver hands over a notification for which credit was taken.
func (p *Peer) deliver(message []byte) (err error) {
	if p.remote != nil {
		err = p.remote.session.Send(wire.Notify, message)
	} else if err = p.Err(); err == nil {
		p.post(message)
	}
	if err == nil {
		p.notified.Add(int64(len(message)))
	}
	return err
}

// post puts a notification from the peer in the inbox.
func (p *Peer) post(message []byte) {
	p.tally.add(meter.ReceiveNotification, p.routes.ForMessages(), int64(len(message)))
	p.agent.inbox.Put(Notification{p, bytes.Clone(message)})
}

func (r *remote) notified(message []byte) error {
	if r.unpaid.Add(mailbox.Cost(message)) > mailbox.Window {
		return wire.Malformed("notifications past their credit")
	}
	r.peer.post(message)
	return nil
}

// NextNotification waits for a notification.
func (a *Agent) NextNotification(ctx context.Context) (Notification, error) {
	if ctx == nil {
		return Notification{}, fault.ErrNilContext
	}
	return taken(a.inbox.Next(ctx))
}

// TryNotification returns a notification, or a bare ErrWouldBlock.
func (a *Agent) TryNotification() (Notification, error) { return taken(a.inbox.Try()) }

// taken gives a notification's credit back to its sender.
func taken(n Notification, err error) (Notification, error) {
	if err != nil {
		return n, err
	}
	switch r, cost := n.From.remote, mailbox.Cost(n.Data); {
	case r == nil:
		n.From.credit.Give(cost)
	case r.read.Add(cost) >= creditStep:
		cost = r.read.Swap(0)
		r.unpaid.Add(-cost)
		r.session.SendNumber(wire.Credit, uint64(cost))
	}
	return n, nil
}
