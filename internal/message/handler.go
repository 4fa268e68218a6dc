package message

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// A Handler is given active messages.
type Handler func(*Active)

// Handle sets or replaces the handler for an id.
func (h *Hub) Handle(id uint32, handler Handler) error {
	if handler == nil {
		return fault.New(fault.ErrInvalid, "the handler is nil")
	}
	h.driver.Lock()
	defer h.driver.Unlock()
	if h.closed == nil {
		h.handlers[id] = handler
		h.driver.Stand()
	}
	return h.closed
}

// inbox is one peer's messages for one handler. It is under the hub's lock.
type inbox struct {
	channel     *Channel
	id          uint32
	ledger      ledger
	first, last *Active
	// running says that a goroutine will take the first.
	running bool
}

// Active is a message for a handler. Its payload is a claimed parcel.
type Active struct {
	Parcel
	inbox  *inbox
	next   *Active
	header []byte
	// holder lends its buffer for a small payload, until the handler is given a copy to keep.
	holder *Parcel
	credit int
	// call is not zero until the sender has been answered.
	call           uint64
	kept, finished bool
}

func (c *Channel) findHandler(id uint32, word uint64) {
	if c.hub.handlers[id] == nil {
		c.post(wire.NoHandler, id, word)
	} else if c.inboxes[id] == nil {
		c.inboxes[id] = &inbox{channel: c, id: id, ledger: ledger{window: activeWindow}}
		c.post(wire.HandlerCredit, id, activeWindow)
	}
}

func (c *Channel) activeEnvelope(id uint32, body []byte) error {
	in := c.inboxes[id]
	if in == nil {
		return wire.Malformed("a message for a handler that it has not asked for")
	}
	v, data, err := wire.ParseEnvelope(body)
	cost := len(v.Header) + len(data) + activeOverhead
	if err = cmp.Or(err, in.ledger.charge(cost)); err != nil {
		return err
	}
	m := &Active{inbox: in, credit: cost, call: v.Call}
	m.claimed, m.header, m.holder = true, bytes.Clone(v.Header), c.hub.store.take(data)
	m.data = m.holder.data
	if err := c.register(&m.Parcel, uint64(id), &v); err != nil {
		return err
	}
	if in.last != nil {
		in.last.next = m
	} else {
		in.first = m
	}
	if in.last = m; !in.running {
		in.running = true
		c.hub.driver.Later(in)
	}
	in.repay(0)
	return nil
}

func (in *inbox) repay(cost int) {
	if credit := in.ledger.repay(cost); credit > 0 {
		in.channel.post(wire.HandlerCredit, in.id, uint64(credit))
	}
}

// handOver lets another goroutine go on with the messages.
func (in *inbox) handOver() {
	if in.running = in.first != nil; in.running {
		in.channel.hub.driver.Later(in)
	}
}

// Run implements progress.Chore.
func (in *inbox) Run() {
	h := in.channel.hub
	h.driver.Lock()
	defer h.driver.Unlock()
	for in.first != nil && h.closed == nil {
		m := in.first
		if in.first, m.next = m.next, nil; in.first == nil {
			in.last = nil
		}
		if m.call != 0 {
			in.handOver()
			m.handle(h.handlers[in.id], false)
			return
		}
		m.handle(h.handlers[in.id], true)
	}
	in.running = false
}

var errExited = errors.New("the handler ended its goroutine")

// handle runs the handler without the lock. inTurn says that the inbox waits for it.
func (m *Active) handle(handler Handler, inTurn bool) {
	d, failure := &m.hub().driver, errExited
	defer func() {
		if cause := recover(); cause != nil {
			failure = fmt.Errorf("the handler panicked: %v", cause)
			slog.Error("ferry: a handler panicked", "id", m.inbox.id, "peer", m.info.From.Name(), "panic", cause, "stack", string(debug.Stack()))
		}
		if d.Lock(); failure != nil || !m.kept {
			m.finish(failure)
		}
		if failure == errExited && inTurn { //nolint:errorlint // it is bare
			m.inbox.handOver()
		}
	}()
	d.Unlock()
	handler(m)
	failure = nil
}

// Header returns the header.
func (m *Active) Header() []byte { return m.header }

// Payload returns a small payload, unless the message was finished without a call for it.
func (m *Active) Payload() ([]byte, bool) {
	h := m.hub()
	h.driver.Lock()
	defer h.driver.Unlock()
	if m.holder != nil && !m.isLarge() {
		m.data = append([]byte{}, m.data...)
		h.store.put(m.holder)
		m.holder = nil
	}
	return m.data, !m.isLarge() && m.data != nil
}

// Keep lets the message outlive its handler.
func (m *Active) Keep() {
	m.hub().driver.Lock()
	defer m.hub().driver.Unlock()
	m.kept = true
}

// Finish ends the work on the message.
func (m *Active) Finish(failure error) {
	m.hub().driver.Lock()
	defer m.hub().driver.Unlock()
	m.finish(failure)
}

func (m *Active) finish(failure error) {
	if m.finished {
		return
	}
	m.finished = true
	if m.abandon(failure); m.call != 0 {
		m.info.From.postStatus(wire.CallEnded, 0, m.call, failure, 0)
		m.call = 0
	}
	if m.inbox.repay(m.credit); m.holder != nil {
		m.hub().store.put(m.holder)
		m.holder, m.data = nil, nil
	}
}

// Reply answers the call, if only with its own failure.
func (m *Active) Reply(ctx context.Context, data []byte) error {
	c, d := m.info.From, &m.hub().driver
	d.Lock()
	call := m.call
	m.call = 0
	if d.Unlock(); call == 0 {
		return fault.New(fault.ErrInvalid, "the message is no call, or has been answered or finished")
	}
	err := c.usable(ctx)
	if err == nil {
		s := c.newSend(&c.out.answers, wire.AnswerEnvelope, call)
		s.enclose(data, false)
		err = s.run(ctx)
	}
	if err != nil {
		d.Lock()
		defer d.Unlock()
		c.postStatus(wire.CallEnded, 0, call, fmt.Errorf("the handler's reply failed: %w", err), 0)
	}
	return err
}
