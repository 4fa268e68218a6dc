package message

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

const maxSpareActives = activeWindow / activeOverhead

// active is a message for a handler, whose payload is a claimed parcel. It is reused once finished.
type active struct {
	Parcel
	inbox *inbox
	next  *active
	// holder lends its buffer for the header and a small payload.
	holder *Parcel
	header []byte
	credit int
	// call is not zero until the sender has been answered.
	call uint64
	kept bool
}

func (in *inbox) newActive(v *wire.Envelope, data []byte, cost int) (m *active) {
	h := in.channel.hub
	if n := len(h.spareActives); n > 0 {
		m, h.spareActives = h.spareActives[n-1], h.spareActives[:n-1]
	} else {
		m = &active{}
	}
	m.inbox, m.credit, m.call, m.claimed, m.holder = in, cost, v.Call, true, h.store.take(v.Header, data)
	m.header, m.data = m.holder.data[:len(v.Header)], m.holder.data[len(v.Header):]
	return m
}

func (m *active) finish(failure error) {
	h := m.hub()
	if errors.Is(failure, fault.ErrTruncated) || errors.Is(failure, fault.ErrWouldBlock) {
		failure = errors.New(failure.Error()) // at the sender these kinds would speak of its own call
	}
	if m.abandon(failure); m.call != 0 {
		m.info.From.postStatus(wire.CallEnded, 0, m.call, failure, 0)
	}
	m.inbox.repay(m.credit)
	h.store.put(m.holder)
	m.use++
	m.header, m.data = nil, nil
	if !m.isLarge() && len(h.spareActives) < maxSpareActives { // a large one may still be fetched
		*m = active{Parcel: Parcel{use: m.use}}
		h.spareActives = append(h.spareActives, m)
	}
}

// Active is what a handler gets. Its Claim lapses when the message is finished.
type Active struct {
	Claim
	message *active
}

// Header returns a copy of the header, or nil if the message is finished.
func (a Active) Header() []byte {
	defer a.unlock()
	if !a.lock() {
		return nil
	}
	return append([]byte{}, a.message.header...)
}

// Payload returns a copy of a small payload.
func (a Active) Payload() ([]byte, bool) {
	defer a.unlock()
	if !a.lock() || a.message.isLarge() {
		return nil, false
	}
	return append([]byte{}, a.message.data...), true
}

// Keep lets the message outlive its handler.
func (a Active) Keep() {
	if a.lock() {
		a.message.kept = true
	}
	a.unlock()
}

// Finish ends the work on the message.
func (a Active) Finish(failure error) {
	if a.lock() {
		a.message.finish(failure)
	}
	a.unlock()
}

// Reply answers the call, if only with its own failure, and finishes a message that was kept.
func (a Active) Reply(ctx context.Context, data []byte) error {
	c, call, kept := a.Info.From, uint64(0), false
	if a.lock() {
		call, kept, a.message.call = a.message.call, a.message.kept, 0
	}
	if a.unlock(); call == 0 {
		return fault.New(fault.ErrInvalid, "the message is no call, or has been answered or finished")
	}
	err := c.usable(ctx)
	if err == nil {
		s := c.newSend(&c.out.answers, wire.AnswerEnvelope, call)
		s.enclose(data, false)
		err = s.run(ctx)
	}
	if err != nil {
		a.lock()
		c.postStatus(wire.CallEnded, 0, call, fmt.Errorf("the handler's reply failed: %w", err), 0)
		a.unlock()
	}
	if kept {
		a.Finish(nil)
	}
	return err
}
