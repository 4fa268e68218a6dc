package message

import (
	"fmt"

	"github.com/ferry/ferry/internal/wire"
)

// source is a channel as its driver sees it.
type source Channel

// Poll implements progress.Source.
func (s *source) Poll() int {
	c := (*Channel)(s)
	if c.damaged {
		return 0
	}
	head, word, body := c.link.Next()
	var err error
	switch {
	case head == 0:
		if c.out.stalled.Load() && c.out.resume() {
			return wire.LinkHeader
		}
		if c.rings != nil && c.rings.HasOffer() {
			return c.takeOffer()
		}
		return 0
	case c.ended != nil:
		c.damaged = head.Kind() == wire.LinkDamaged
	case head.Kind() == wire.Tagged && len(body) <= wire.MaxInline:
		err = c.tagged(word, body)
	default:
		err = c.apply(head, word, body)
	}
	if err != nil {
		c.broke(err)
	}
	return wire.LinkHeader + len(body)
}

func (c *Channel) broke(why error) {
	c.damaged, c.rings = true, nil
	c.peer.Fail(fmt.Errorf("it broke the protocol: %w", why))
}

// Arm implements progress.Source.
func (s *source) Arm() bool {
	if !s.damaged && !s.link.Arm() {
		return false
	}
	if s.out.polled.Store(false); s.out.stalled.Load() {
		s.out.resume()
	}
	return true
}

// Disarm implements progress.Source.
func (s *source) Disarm() {
	s.link.Disarm()
	s.out.polled.Store(true)
}

func (c *Channel) apply(head wire.Head, word uint64, body []byte) error {
	switch kind, number := head.Kind(), head.Number(); kind {
	case wire.TaggedEnvelope:
		return c.taggedEnvelope(word, body)
	case wire.ActiveEnvelope:
		return c.activeEnvelope(number, body)
	case wire.AnswerEnvelope:
		return c.answerEnvelope(word, body)
	case wire.CallEnded:
		return c.callEnded(word, body)
	case wire.PingRequest, wire.AtomicRequest, wire.StreamRequest:
		return c.requested(kind, word, body)
	case wire.ChunkRequest:
		c.chunkRequested(number, word, body)
	case wire.Pull:
		return c.pulled(word, number, body)
	case wire.Piece:
		return c.piece(word, body)
	case wire.Settled:
		return c.settled(number, word, body)
	case wire.Notification:
		c.hub.driver.Woke()
		return c.peer.Notified(word, body)
	case wire.Withdrawn:
		if p := c.offers[word]; p != nil {
			p.withdraw(ErrWithdrawn)
		}
	case wire.FindHandler:
		c.findHandler(number, word)
	case wire.TagCredit, wire.HandlerCredit, wire.NoHandler:
		c.credited(kind, number, word)
	case wire.StreamData, wire.StreamCredit, wire.StreamEnd, wire.StreamStop:
		if s := c.streams[word]; s != nil { // else it has been closed here
			return s.apply(kind, number, body)
		}
	default:
		return wire.Malformed("a frame on the link is damaged, or of the unknown kind %d", kind)
	}
	return nil
}

func (c *Channel) credited(kind wire.LinkFrame, id uint32, word uint64) {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	switch w := o.handlers[id]; {
	case kind == wire.TagCredit:
		o.grant(&o.tags, word)
	case w == nil:
	case kind == wire.HandlerCredit:
		o.grant(w, word)
	default:
		o.noHandler(id, word)
	}
}
