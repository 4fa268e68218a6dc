package message

import (
	"context"

	"github.com/ferry/ferry/internal/chain"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/wire"
)

// send is a frame, or a stream's run of them, on its way out. It is queued in its window, then perhaps
// unsettled, and then finished, all under its channel's lock.
type send struct {
	Op
	outgoing
}

type outgoing struct {
	window   *window
	place    chain.Link[send]
	finished bool
	// detached says that its caller has not waited for it.
	detached bool

	// A frame of kind 0 is none, and only marks a place in its window.
	frame  wire.LinkFrame
	number uint32
	word   uint64
	cost   int
	data   []byte
	// envelope is for the kinds that have one. Its ticket, if any, keeps the send unsettled.
	envelope wire.Envelope
	loan     *Loan
	// whole is the send of which this one has the pieces.
	whole *send
	// A request's body is data, or else the key and the atomic. It ends with a result.
	key    wire.Key
	atomic wire.Atomic
	result uint64
	answer []byte
	// order tells an active message from those that came after its handler was looked for.
	order uint64
}

func (c *Channel) newSend(w *window, frame wire.LinkFrame, word uint64) *send {
	s := c.hub.spareSends.take()
	s.hub, s.channel, s.kind, s.info = c.hub, c, s, Info{From: c}
	s.window, s.frame, s.word = w, frame, word
	return s
}

// enclose gives the send a payload of any size, and returns how much of it goes in the frame.
func (s *send) enclose(data []byte, settled bool) (inline int) {
	s.info.Len, s.envelope.Len, s.data = len(data), int64(len(data)), data
	large := len(data) > wire.MaxInline
	if settled || large {
		s.envelope.Ticket, s.asks = s.channel.tickets.Add(1), true
	}
	if large {
		s.loan, s.data = s.channel.lend(data), nil
		s.lent, s.bulky = len(data), len(data) > MaxPull
	}
	return len(s.data)
}

// ringPart lets a ring's reader copy one part as its writer copies the next ones.
const ringPart = 16 << 10

// socketPiece and its header fill eight of the kernel's largest packets. A round size would need one more for a
// few bytes, which cost a third of the speed.
const socketPiece = 508 << 10

// emitPart is emit for data that takes several frames, of which limit bytes may leave now.
func (s *send) emitPart(limit int) bool {
	o, size, more := &s.channel.out, wire.MaxInline, uint32(0)
	if !s.channel.peer.Remote {
		size = ringPart
	} else if s.frame == wire.Piece {
		size = socketPiece
	}
	part := s.data[:min(len(s.data), limit)]
	if len(part) > size {
		part, more = part[:size], 1
	}
	// Memory from Alloc can't fault, and the hold keeps it mapped.
	if head := wire.NewHead(s.frame, more, len(part)); s.whole != nil && s.whole.holding && o.socket != nil {
		if !o.putLent(head, s.word, s.whole.envelope.Ticket, part) {
			return false
		}
	} else if !o.put(head, s.word, nil, part) {
		return false
	}
	s.window.credit -= s.cost * len(part)
	if s.data, s.info.Len = s.data[len(part):], s.info.Len+len(part); len(s.data) == 0 {
		s.finish(nil)
	}
	return true
}

// emit puts the send's next frame on the link, if there is room. It is first in its window.
func (s *send) emit() (emitted bool) {
	if !memcopy.Faults(func() { emitted = s.emitUnguarded() }) {
		return emitted
	}
	if o := &s.channel.out; s.whole != nil {
		o.post(wire.Withdrawn, 0, s.whole.envelope.Ticket, nil)
		s.whole.finish(fault.Unmapped(fault.Local, 0, int64(s.info.Len)))
	} else {
		o.post(wire.TagCredit, 0, 0, nil) // the link holds a stream's part back for the one that should follow
		s.finish(fault.ErrBufferUnmapped)
	}
	return true
}

func (s *send) emitUnguarded() bool {
	o := &s.channel.out
	o.scratch = o.scratch[:0]
	switch s.frame {
	case 0:
		s.finish(nil)
		return true
	case wire.StreamEnd:
		o.post(s.frame, 0, s.word, nil)
		s.finish(nil)
		return true
	case wire.StreamData:
		return s.emitPart(s.window.credit)
	case wire.Piece:
		return s.emitPart(len(s.data))
	case wire.AtomicRequest:
		o.scratch.Key(s.key)
		o.scratch.Atomic(&s.atomic)
	case wire.TaggedEnvelope, wire.ActiveEnvelope, wire.AnswerEnvelope:
		if s.loan != nil {
			s.envelope.Loan = s.loan.publish(&o.stamps, s.envelope.Ticket)
		}
		o.scratch.Envelope(&s.envelope)
	}
	if !o.put(wire.NewHead(s.frame, s.number, len(o.scratch)+len(s.data)), s.word, o.scratch, s.data) {
		return false
	}
	s.window.credit -= s.cost
	o.unnudged = o.unnudged || s.asks || s.envelope.Call != 0
	if s.envelope.Ticket == 0 {
		s.finish(nil)
	} else {
		s.window.Remove(&s.place)
		o.unsettled[s.envelope.Ticket] = s
	}
	return true
}

func (s *send) finish(outcome error) {
	o := &s.channel.out
	if s.place.Listed() {
		s.window.Remove(&s.place)
	} else if s.envelope.Ticket != 0 {
		delete(o.unsettled, s.envelope.Ticket)
	}
	if s.loan != nil {
		if s.loan.recall(&o.stamps); o.socket != nil && s.holding {
			o.socket.Recall(s.envelope.Ticket)
		}
	}
	if outcome == nil {
		o.departures.count(s)
	}
	s.finished, s.data, s.answer, s.envelope.Header = true, nil, nil, nil
	s.end(s.info, outcome)
}

func (s *send) abort(cause error) {
	c := s.channel
	c.out.mu.Lock()
	defer c.unlock()
	if s.finished {
		return
	}
	w, queued := s.window, s.place.Listed()
	if !queued && w != &c.out.requests {
		c.out.post(wire.Withdrawn, 0, s.envelope.Ticket, nil)
	}
	if s.finish(cause); queued {
		c.out.offer(w)
	}
}

func (*send) carryOut(context.Context) {}
func (*send) reclaim() bool            { return false }

func (s *send) submit() {
	s.channel.out.mu.Lock()
	s.submitLocked()
	s.channel.unlock()
}

func (s *send) submitLocked() {
	if s.loan != nil {
		s.protect(s.loan.data)
	}
	if s.channel.out.submit(s); !s.place.Listed() {
		return
	}
	var copied bool
	if s.envelope.Header, copied = memcopy.Clone(nil, s.envelope.Header); copied {
		s.protect(s.data)
	} else {
		w := s.window
		s.finish(fault.ErrBufferUnmapped)
		s.channel.out.offer(w)
	}
}

// wait returns the outcome of a send that was submitted, and frees it.
func (s *send) wait(ctx context.Context) (n int, result uint64, err error) {
	if !s.signal.Fired() {
		s.hub.driver.Lock()
		s.await(ctx)
	}
	n, result, err = s.info.Len, s.result, s.err
	if !s.revoked {
		s.reset()
		s.outgoing = outgoing{}
		s.hub.spareSends.put(s)
	}
	return n, result, err
}

func (s *send) run(ctx context.Context) error {
	s.submit()
	_, _, err := s.wait(ctx)
	return err
}

// started returns a send that was submitted, or its outcome if it has ended.
func (s *send) started() (*Op, error) {
	if !s.signal.Fired() {
		return s.share(), nil
	}
	_, _, err := s.wait(context.Background())
	return nil, err
}

func (s *send) start() (*Op, error) {
	s.detached = true
	s.submit()
	return s.started()
}

// settled ends a send with the peer's answer.
func (c *Channel) settled(credit uint32, ticket uint64, body []byte) error {
	d := wire.Decode(body)
	failure, result := d.Status(), d.U64()
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := o.unsettled[ticket]; s != nil && d.Err() == nil {
		if failure == nil && len(d.Rest()) != len(s.answer) {
			return wire.Malformed("an answer of %d bytes to a request for %d", len(d.Rest()), len(s.answer))
		}
		s.result = result
		copy(s.answer, d.Rest())
		s.finish(failure)
	}
	if credit > 0 {
		o.grant(&o.requests, uint64(credit))
	}
	return d.Err()
}
