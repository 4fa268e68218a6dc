package message

import (
	"errors"
	"sync/atomic"

	"github.com/ferry/ferry/internal/latch"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/transport/tcp"
	"github.com/ferry/ferry/internal/wire"
)

// maxBacklog is never reached with an honest peer.
const maxBacklog = 64 << 20

// outbox is what a channel sends. Its methods take the lock only where they say so.
//
// A user's frame needs credit from its window, and then room on the link, for which the windows take
// turns. The frames that answer the peer need neither: if the link is full they go into the backlog,
// which leaves first.
type outbox struct {
	mu latch.Latch
	// clear says that there is a link, and that nothing waits for it.
	clear      bool
	link       transport.Link
	tags       window
	departures departures

	// stalled says that a frame waits for room, and polled that the link is not armed.
	stalled, polled atomic.Bool
	frames          uint64

	channel *Channel
	// rings is the link again on one host, and socket over a network.
	rings  *shm.Link
	socket *tcp.Link
	// asked says that a link is on its way.
	asked   bool
	ended   error
	backlog wire.Encoder
	ready   []*window
	// answers and pieces have no limit, since each was asked for. streams may still write.
	requests, answers, pieces window
	handlers                  map[uint32]*window
	streams                   map[*window]struct{}
	// unsettled are the sends that have left, by ticket.
	unsettled map[uint64]*send
	stamps    stamps
	scratch   wire.Encoder
	// lastActive counts the active messages.
	lastActive uint64
	// unnudged says that a frame which needs the peer's attention has left since the last nudge.
	unnudged bool
}

func (o *outbox) init(c *Channel) {
	o.channel, o.tags.credit, o.requests.credit = c, tagWindow, requestWindow
	o.handlers, o.streams, o.unsettled = map[uint32]*window{}, map[*window]struct{}{}, map[uint64]*send{}
}

func (o *outbox) attach(link transport.Link) {
	o.link = link
	o.pump()
}

// put sends a frame, or else stalls.
func (o *outbox) put(head wire.Head, word uint64, meta, data []byte) bool {
	return o.count(o.link.Put(head, word, meta, data) || o.stall() && o.link.Put(head, word, meta, data))
}

// putLent is put for a piece that the socket need not copy.
func (o *outbox) putLent(head wire.Head, pull, ticket uint64, data []byte) bool {
	return o.count(o.socket.PutLent(head, pull, ticket, data) || o.stall() && o.socket.PutLent(head, pull, ticket, data))
}

func (o *outbox) count(sent bool) bool {
	if sent {
		o.frames++
	}
	return sent
}

// stall has resume called when there is room: by whoever polls the link, or else by its watcher. The watcher
// misses room that was made just now, so then the caller must try once more.
func (o *outbox) stall() (tryAgain bool) {
	if o.stalled.Store(true); o.polled.Load() {
		return false
	}
	o.link.WantRoom()
	return true
}

// post sends a frame that never waits.
func (o *outbox) post(kind wire.LinkFrame, number uint32, word uint64, body []byte) {
	head := wire.NewHead(kind, number, len(body))
	if o.ended != nil || o.link != nil && len(o.backlog) == 0 && o.put(head, word, nil, body) {
		return
	}
	if o.clear = false; len(o.backlog) > maxBacklog {
		o.channel.peer.Fail(errors.New("it asks for answers and doesn't read them"))
		return
	}
	o.backlog.LinkFrame(head, word, nil, body)
}

// postStatus sends a status and a result.
func (o *outbox) postStatus(kind wire.LinkFrame, number uint32, word uint64, failure error, result uint64) {
	o.scratch = o.scratch[:0]
	o.scratch.Status(failure)
	o.scratch.U64(result)
	o.post(kind, number, word, o.scratch)
}

// submit queues a send, which may end at once.
func (o *outbox) submit(s *send) {
	w := s.window
	if refusal := o.refusal(w); refusal != nil {
		s.finish(refusal)
		return
	}
	w.Append(&s.place, s)
	o.offer(w)
}

func (o *outbox) refusal(w *window) error {
	if w.refusal != nil {
		return w.refusal
	}
	return o.ended
}

// offer follows a change to a window.
func (o *outbox) offer(w *window) {
	if w.open() && !w.listed {
		w.listed, o.ready = true, append(o.ready, w)
	}
	if o.link != nil {
		o.pump()
	} else {
		o.wantLink()
	}
}

func (o *outbox) wantLink() {
	if !o.asked && o.ended == nil {
		o.asked = true
		o.channel.peer.WantLink()
	}
}

func (o *outbox) grant(w *window, credit uint64) {
	w.credit += int(min(credit, tagWindow))
	o.offer(w)
}

// pump sends until the link is full.
func (o *outbox) pump() {
	for o.clear = false; len(o.backlog) > 0 || len(o.ready) > 0; {
		if len(o.backlog) > 0 {
			head, word := wire.ParseLinkHeader(o.backlog)
			if !o.put(head, word, nil, o.backlog[wire.LinkHeader:][:head.Size()]) {
				return
			}
			if o.backlog = o.backlog[wire.LinkHeader+head.Size():]; len(o.backlog) == 0 {
				o.backlog = nil
			}
			continue
		}
		w := o.ready[0]
		if w.open() && !w.First().emit() {
			return
		}
		last := copy(o.ready, o.ready[1:])
		if w.listed = w.open(); w.listed {
			o.ready[last] = w
		} else {
			o.ready[last], o.ready = nil, o.ready[:last]
		}
	}
	if o.clear = o.ended == nil; o.stalled.Load() {
		o.stalled.Store(false)
	}
}

// failAll ends every send.
func (o *outbox) failAll(cause error) {
	o.tags.fail(cause)
	o.requests.fail(cause)
	o.answers.fail(cause)
	for _, w := range o.handlers {
		w.fail(cause)
	}
	clear(o.handlers)
	for w := range o.streams {
		w.fail(cause)
	}
	for _, s := range o.unsettled {
		s.finish(cause)
	}
}

// The rest take the lock.

// resume says whether a frame has left.
func (o *outbox) resume() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.frames
	if o.link != nil {
		o.pump()
	}
	return o.frames != before
}

func (o *outbox) end(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended, o.clear = cause, false
	o.failAll(cause)
}

func (o *outbox) delivered() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.link == nil || len(o.backlog) == 0 && o.link.Delivered()
}

func (o *outbox) rest() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.link != nil && o.ended == nil {
		o.link.Rest()
	}
}

// post is called under the hub's lock, whose Unlock then applies a frame to the agent itself.
func (c *Channel) post(kind wire.LinkFrame, number uint32, word uint64) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.post(kind, number, word, nil)
}

func (c *Channel) postStatus(kind wire.LinkFrame, number uint32, word uint64, failure error, result uint64) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.postStatus(kind, number, word, failure, result)
}

// unlock is for one who may have sent, and doesn't have the hub's lock.
func (c *Channel) unlock() {
	if c.out.mu.Unlock(); c == c.hub.self {
		c.hub.driver.Lock()
		c.hub.driver.Unlock() //nolint:staticcheck // which applies the frames
	}
}

// outLock is a channel's lock, for one who may send.
type outLock struct{ channel *Channel }

func (l outLock) Lock()   { l.channel.out.mu.Lock() }
func (l outLock) Unlock() { l.channel.unlock() }

// nudge has the peer look at the link, unless it was told since the last frame that needs it to.
func (c *Channel) nudge() {
	c.out.mu.Lock()
	due := c.out.unnudged
	c.out.unnudged = false
	if c.out.mu.Unlock(); due {
		c.peer.Nudge()
	}
}
