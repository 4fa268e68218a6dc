package message

import (
	"context"

	"github.com/ferry/ferry/internal/fault"
)

var errFetching = fault.New(fault.ErrBusy, "the message is being received")

// A Claim is a user's hold on a parcel. It stays harmless once the parcel has become another message.
type Claim struct {
	Info   Info
	parcel *Parcel
	use    uint64
}

func (p *Parcel) claim() Claim {
	p.claimed = true
	return Claim{p.info, p, p.use}
}

// lock takes the hub's, and says whether the parcel is still this message.
func (c Claim) lock() (current bool) {
	c.Info.From.hub.driver.Lock()
	return c.parcel.use == c.use
}

func (c Claim) unlock() { c.Info.From.hub.driver.Unlock() }

// begin takes the lock. It keeps that and returns a receive, or lets go and returns the results.
func (c Claim) begin(buf []byte, attended bool) (info Info, r *receive, err error) {
	switch p := c.parcel; {
	case !c.lock():
		err = errConsumed
	case p.gone != nil:
		err = p.gone
	case p.large != nil && p.large.stop != nil:
		err = errFetching
	case p.isHere(len(buf)):
		info, err = p.deliver(buf)
	default:
		r = p.hub().newReceive(p.info.From, toCopy, buf)
		r.attended = attended
		r.pair(p)
		r.attended = false
		return Info{}, r, nil
	}
	c.unlock()
	return info, nil, err
}

// Recv copies the message.
func (c Claim) Recv(ctx context.Context, buf []byte) (Info, error) {
	if err := contextError(ctx); err != nil {
		return Info{}, err
	}
	info, r, err := c.begin(buf, true)
	if r != nil {
		info, _, err = r.wait(ctx)
	}
	return info, err
}

// StartRecv returns an operation, or else the results.
func (c Claim) StartRecv(buf []byte) (Info, *Op, error) {
	info, r, err := c.begin(buf, false)
	if r == nil {
		return info, nil, err
	}
	defer c.unlock()
	return Info{}, r.share(), nil
}

// Discard consumes the message unread.
func (c Claim) Discard() {
	if c.lock() {
		c.parcel.abandon(nil)
	}
	c.unlock()
}
