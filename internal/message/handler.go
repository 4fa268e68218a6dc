package message

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// A Handler is given active messages.
type Handler func(Active)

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
	first, last *active
	queued      int
	// running says that a goroutine will take the first.
	running bool
	// work is run, as a value made once.
	work func()
}

func (c *Channel) findHandler(id uint32, word uint64) {
	if c.hub.handlers[id] == nil {
		c.post(wire.NoHandler, id, word)
	} else if c.inboxes[id] == nil {
		in := &inbox{channel: c, id: id, ledger: ledger{window: activeWindow}}
		in.work, c.inboxes[id] = in.run, in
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
	m := in.newActive(&v, data, cost)
	if err := c.register(&m.Parcel, uint64(id), &v); err != nil {
		return err
	}
	if in.last != nil {
		in.last.next = m
	} else {
		in.first = m
	}
	in.queued++
	if in.last = m; !in.running {
		in.running = true
		c.hub.driver.Later(in.work)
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
		in.channel.hub.driver.Later(in.work)
	}
}

func (in *inbox) run() {
	h := in.channel.hub
	h.driver.Lock()
	defer h.driver.Unlock()
	for in.first != nil && h.closed == nil {
		m := in.first
		in.queued--
		if in.first, m.next = m.next, nil; in.first == nil {
			in.last = nil
		}
		if m.call != 0 {
			in.handOver()
			in.handle(m, false)
			return
		}
		in.handle(m, true)
	}
	in.running = false
}

var errExited = errors.New("the handler ended its goroutine")

// handle runs the handler without the lock. inTurn says that the inbox waits for it.
func (in *inbox) handle(m *active, inTurn bool) {
	h, failure := in.channel.hub, errExited
	handler, delivery := h.handlers[in.id], Active{m.claim(), m}
	defer func() {
		if cause := recover(); cause != nil {
			failure = fmt.Errorf("the handler panicked: %v", cause)
			h.Failures.Add("handle", 0, failure)
			h.log.Error("handler panicked", "id", in.id, "peer", in.channel.Name(), "panic", cause, "stack", string(debug.Stack()))
		}
		if delivery.lock() && (failure != nil || !m.kept) {
			m.finish(failure)
		}
		if failure == errExited && inTurn { //nolint:errorlint // it is bare
			in.handOver()
		}
	}()
	h.driver.Unlock()
	handler(delivery)
	failure = nil
}
