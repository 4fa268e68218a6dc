package message

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/progress"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/transport/tcp"
	"github.com/ferry/ferry/internal/wire"
)

// Peer is what a channel needs of the layer above.
type Peer struct {
	Name string
	// Context ends with the session.
	Context context.Context
	// Remote says that the link runs over a network.
	Remote bool
	Services
}

// Services are called under locks, and so must not block, but for the two that fetch.
type Services interface {
	// WantLink is answered by Attach or Unreachable.
	WantLink()
	// Nudge has the peer call Attend.
	Nudge()
	// Fail loses the peer.
	Fail(why error)
	// Locate returns the holds of the region from Alloc that data lies in, or nil; and the place, if the
	// peer may map it.
	Locate(data []byte) (region wire.Key, offset int64, holds *hold.Set)
	// Fetch fills buf from the start of a payload that the peer has lent.
	Fetch(ctx context.Context, ticket uint64, loan wire.Loan, buf []byte) error
	// FetchMapped is a Fetch that is over in an instant. If it fails, Fetch will succeed or say why.
	FetchMapped(ticket uint64, loan wire.Loan, buf []byte) bool
	// OneSided says whether Fetch is likely to need nothing of the peer. If not, the payload may be
	// pulled over the link instead, and Pulled counts that.
	OneSided(loan wire.Loan) bool
	Pulled(loan wire.Loan, size int)
	// CopyOffered fills buf from a region of the peer's, if that is mapped. If not, it may be so the next time.
	CopyOffered(region wire.Key, offset int64, buf []byte) bool
	// Answer carries out the peer's chunk, and appends a READ's bytes to answer.
	Answer(request, answer []byte) ([]byte, error)
	// Notified takes a notification, and its place among the session's.
	Notified(number uint64, message []byte) error
	// Apply carries out the peer's atomic.
	Apply(key wire.Key, a wire.Atomic) (old uint64, err error)
}

// Channel is the messages to and from one peer.
type Channel struct {
	hub    *Hub
	peer   Peer
	id     uint64
	facade any
	// tickets numbers whatever needs a number.
	tickets atomic.Uint64
	// over closes once End has dealt with all that had come.
	over chan struct{}

	// The hub's lock covers these.
	link transport.Link
	line *progress.Line
	// rings is the link again, on one host and while its frames are wanted.
	rings *shm.Link
	// ended is set once frames are ignored, and damaged if that is for what one of them held.
	ended    error
	damaged  bool
	tags     ledger
	arrivals arrivals
	// offers are the parcels whose senders wait, calls the receives of answers, and pulls those of pieces.
	pulls   map[uint64]*receive
	offers  map[uint64]*Parcel
	calls   map[uint64]*receive
	inboxes map[uint32]*inbox
	streams map[uint64]*Stream
	dialled int

	_   [128]byte // keeps a sender and a receiver off each other's cache lines
	out outbox
}

// NewChannel returns a channel that has no link yet.
func (h *Hub) NewChannel(peer Peer) *Channel {
	c := &Channel{
		hub: h, peer: peer, id: h.lastChannel.Add(1), over: make(chan struct{}), tags: ledger{window: tagWindow},
		offers: map[uint64]*Parcel{}, calls: map[uint64]*receive{}, pulls: map[uint64]*receive{},
		inboxes: map[uint32]*inbox{}, streams: map[uint64]*Stream{},
	}
	c.out.init(c)
	return c
}

// Hub returns the channel's hub.
func (c *Channel) Hub() *Hub { return c.hub }

// SetFacade gives the value by which users know the peer, before the channel is used.
func (c *Channel) SetFacade(facade any) { c.facade = facade }

// Facade returns what SetFacade was given, or nil for a nil channel.
func (c *Channel) Facade() any {
	if c == nil {
		return nil
	}
	return c.facade
}

// Name returns the peer's, or nothing for a nil channel.
func (c *Channel) Name() string {
	if c == nil {
		return ""
	}
	return c.peer.Name
}

func (c *Channel) expected() *progress.Line {
	if c == nil {
		return nil
	}
	return c.line
}

// lost says why the session has ended.
func (c *Channel) lost() error {
	if c.peer.Context.Err() == nil {
		return nil
	}
	return context.Cause(c.peer.Context)
}

// usable says why an operation can't start.
func (c *Channel) usable(ctx context.Context) error {
	switch {
	case c.peer.Context.Err() != nil:
		return c.lost()
	case ctx == nil:
		return fault.ErrNilContext
	}
	return ctx.Err()
}

// catchUp waits until all that a lost peer had sent is applied, which takes no time to speak of.
func (c *Channel) catchUp() {
	if c != nil && c.peer.Context.Err() != nil {
		<-c.over
	}
}

// Attach gives the channel its one link, and on one host the stamps of its loans. It returns the
// link's watcher, which the caller runs until Close.
func (c *Channel) Attach(link transport.Link, stamps []atomic.Uint64) (watch func()) {
	d := &c.hub.driver
	d.Lock()
	defer d.Unlock()
	c.link = link
	c.rings, _ = link.(*shm.Link)
	line := d.Add((*source)(c), link.PollCost())
	c.line = line
	c.out.mu.Lock()
	c.out.stamps.words, c.out.rings = stamps, c.rings
	if c.out.socket, _ = link.(*tcp.Link); c.out.socket != nil {
		c.out.socket.SetPulls((*source)(c))
	}
	c.out.attach(link)
	c.out.mu.Unlock()
	d.Attend(c.line)
	return func() {
		for link.Wait() {
			c.out.resume()
			d.Lock()
			d.Woken(line)
			d.Unlock()
		}
	}
}

// Attend applies the frames that have come, and sees to it that later ones are too.
func (c *Channel) Attend() {
	c.hub.driver.Lock()
	defer c.hub.driver.Unlock()
	if c.line != nil {
		c.hub.driver.Attend(c.line)
	}
}

// Unreachable fails the sends that wait for a link. Later ones ask for one again.
func (c *Channel) Unreachable(cause error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if c.out.link == nil {
		c.out.asked, c.out.backlog = false, nil
		c.out.failAll(cause)
	}
}

// finalBytes is more than a peer's credit lets it have under way.
const finalBytes = 256 << 20

// End follows the session's. It applies what has come, and ends all that waits.
func (c *Channel) End() {
	h, cause := c.hub, c.lost()
	h.driver.Lock()
	if c.line != nil {
		h.driver.Drain(c.line, finalBytes)
	}
	c.out.end(cause)
	for c == h.self && (*source)(c).Poll() > 0 {
	}
	c.ended, c.rings = cause, nil
	for _, p := range c.offers {
		if p.isLarge() {
			p.withdraw(cause)
		}
	}
	for e := range h.posted.All {
		if e.Source == c.id {
			e.Value.fail(cause)
		}
	}
	for _, r := range c.calls {
		r.fail(cause)
	}
	for _, s := range c.streams {
		s.endInput(cause)
	}
	h.driver.Unlock()
	close(c.over)
}

// Deliver waits until the peer will find what was sent before End, or until ctx ends.
func (c *Channel) Deliver(ctx context.Context) {
	c.catchUp()
	for nap := 50 * time.Microsecond; !c.out.delivered() && ctx.Err() == nil; nap = min(2*nap, 20*time.Millisecond) {
		c.Attend()
		time.Sleep(nap)
	}
}

// Rest gives back memory that has lain idle since the last call.
func (c *Channel) Rest() {
	c.out.rest()
	c.hub.driver.Lock()
	defer c.hub.driver.Unlock()
	for _, s := range c.streams {
		s.unread.rest()
	}
}

// Close lets go of the link, after End. The caller then closes that.
func (c *Channel) Close() {
	c.hub.driver.Lock()
	defer c.hub.driver.Unlock()
	if c.line != nil {
		c.hub.driver.Remove(c.line)
	}
	c.link, c.line = nil, nil
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.link, c.out.rings, c.out.socket, c.out.backlog, c.out.stamps = nil, nil, nil, nil, stamps{}
}
