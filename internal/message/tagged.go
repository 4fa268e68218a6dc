package message

import (
	"context"

	"github.com/ferry/ferry/internal/match"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/progress"
	"github.com/ferry/ferry/internal/wire"
)

// Mode says when a send of a small message ends.
type Mode uint8

// The modes.
const (
	// Eager ends it once it is on the link, and Sync once it has been received.
	Eager Mode = iota
	Sync
)

// roomTries is how often Send tries a full link before it queues, which has the peer ring for it.
const roomTries = 400

// sendAtOnce sends a small message if nothing is in its way. crowded says that only room was.
func (c *Channel) sendAtOnce(tag uint64, data []byte) (sent, crowded bool) {
	o, cost := &c.out, len(data)+tagOverhead
	o.mu.Lock()
	if o.clear && o.tags.Empty() && cost <= o.tags.credit {
		head, faulted := wire.NewHead(wire.Tagged, 0, len(data)), false
		if len(data) >= offerFrom && o.sendInPlace(tag, data) {
			sent = true
		} else if c.hub.wary.Load() { // after a fault the message is queued, and fails there
			faulted = memcopy.Faults(func() { sent = o.link.Put(head, tag, nil, data) })
		} else if o.socket != nil {
			sent = o.socket.PutAhead(head, tag, data)
		} else {
			sent = o.link.Put(head, tag, nil, data)
		}
		if crowded = !sent && !faulted; sent {
			o.tags.credit -= cost
			o.departures.messages.Add(int64(len(data)))
		}
	}
	c.unlock()
	return sent, crowded
}

func (c *Channel) newTagged(tag uint64, data []byte, mode Mode) *send {
	s := c.newSend(&c.out.tags, wire.Tagged, tag)
	s.info.Tag, s.cost = tag, s.enclose(data, mode == Sync)+tagOverhead
	if s.envelope.Ticket != 0 {
		s.frame = wire.TaggedEnvelope
	}
	return s
}

// Send sends a tagged message.
func (c *Channel) Send(ctx context.Context, tag uint64, data []byte, mode Mode) error {
	if err := c.usable(ctx); err != nil {
		return err
	}
	for tries := 0; mode == Eager && len(data) <= wire.MaxInline && tries < roomTries; tries++ {
		sent, crowded := c.sendAtOnce(tag, data)
		if sent {
			return nil
		}
		if !crowded {
			break
		}
		progress.Pause()
	}
	return c.newTagged(tag, data, mode).run(ctx)
}

// StartSend returns an operation, or else the outcome.
func (c *Channel) StartSend(tag uint64, data []byte, mode Mode) (*Op, error) {
	if err := c.lost(); err != nil {
		return nil, err
	}
	if mode == Eager && len(data) <= wire.MaxInline {
		if sent, _ := c.sendAtOnce(tag, data); sent {
			return nil, nil
		}
	}
	return c.newTagged(tag, data, mode).start()
}

// tagged applies a small message whose sender doesn't wait.
func (c *Channel) tagged(tag uint64, data []byte) error {
	h, cost := c.hub, len(data)+tagOverhead
	if err := c.tags.charge(cost); err != nil {
		return err
	}
	c.arrivals.messages.Add(int64(len(data)))
	info := Info{c, tag, len(data)}
	var e *match.Entry[*receive]
	if !h.posted.Empty() {
		e = h.posted.Find(c.id, tag)
	}
	switch {
	case e == nil && h.guest.takes(c.id, tag) && h.copy(h.guest.buf, data):
		h.guest.info = info
	case e != nil && e.Value.purpose == toCopy && h.copy(e.Value.buf, data):
		h.posted.Remove(e)
		e.Value.end(info, truncation(len(data), len(e.Value.buf)))
	default: // also after a fault, which deliver finds again
		p := h.store.take(nil, data)
		p.info, p.cost = info, cost
		h.arrived(p)
		cost = 0
	}
	c.repayTags(cost)
	return nil
}

func (c *Channel) taggedEnvelope(tag uint64, body []byte) error {
	v, data, err := wire.ParseEnvelope(body)
	if err == nil {
		err = c.tags.charge(len(data) + tagOverhead)
	}
	if err != nil {
		return err
	}
	p := c.hub.store.take(nil, data)
	p.cost = len(data) + tagOverhead
	if err := c.register(p, tag, &v); err != nil {
		return err
	}
	c.hub.arrived(p)
	c.repayTags(0)
	return nil
}

func (c *Channel) repayTags(cost int) {
	if credit := c.tags.repay(cost); credit > 0 {
		c.post(wire.TagCredit, 0, uint64(credit))
	}
}

// arrived gives a tagged message to the oldest receive that accepts it, or else queues it.
func (h *Hub) arrived(p *Parcel) {
	source, tag := p.info.From.id, p.info.Tag
	h.waiting.Number(&p.entry) // its fetch may be cancelled
	for e := h.posted.Find(source, tag); e != nil; e = h.posted.Find(source, tag) {
		h.posted.Remove(e)
		if purpose := e.Value.purpose; purpose != toProbe {
			e.Value.pair(p)
			return
		}
		e.Value.end(p.info, nil)
	}
	p.entry.Source, p.entry.Tag, p.entry.Value = source, tag, p
	if h.waiting.Add(&p.entry); h.guest.open && h.guest.pattern.Matches(source, tag) {
		h.guest.over = true
	}
}
