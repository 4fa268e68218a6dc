package message

import (
	"github.com/ferry/ferry/internal/match"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// guest is the receive of the caller who has the lock and polls. It comes after all that are posted,
// and spares a message that comes soon both a queue and an Op.
type guest struct {
	pattern match.Pattern
	buf     []byte
	// open says that there is a guest, and copies that it has a buffer. over is set by a message that
	// it accepts, and info too if that has been copied.
	open, copies, over bool
	info               Info
}

func (g *guest) takes(source, tag uint64) bool {
	if !g.copies || !g.pattern.Matches(source, tag) {
		return false
	}
	g.over, g.copies = true, false
	return true
}

// patience is how long a search polls.
type patience uint8

const (
	look patience = iota
	glance
)

func (h *Hub) lock(from *Channel) {
	from.catchUp()
	h.driver.Lock()
}

// eagerLooks take about as long as a peer on this host does to answer.
const eagerLooks = 32

// takeNext is search for small messages from one peer, without its layers of calls.
func (h *Hub) takeNext(p Pattern, buf []byte) Info {
	s, _ := h.driver.Sole().(*source)
	c := (*Channel)(s)
	if c == nil || c.rings == nil || p.From != nil && p.From != c || !h.waiting.Empty() || !h.posted.Empty() {
		return Info{}
	}
	for looks := 0; looks < eagerLooks && c.rings.Empty() && !h.driver.Wanted(); looks++ {
		sys.Relax()
	}
	data, tag, ok := c.rings.TakeTagged(p.Tag, p.Mask)
	if !ok {
		return Info{}
	}
	if h.driver.Applied(wire.LinkHeader + len(data)); !h.copy(buf, data) {
		if err := c.tagged(tag, data); err != nil { // which queues it
			c.broke(err)
		}
		return Info{}
	}
	c.readAtOnce(len(data))
	return Info{c, tag, len(data)}
}

// readAtOnce counts a small message that needed no room.
func (c *Channel) readAtOnce(size int) {
	c.arrivals.messages.Add(int64(size))
	c.tags.unpaid += size + tagOverhead
	c.repayTags(size + tagOverhead)
}

// search needs the lock, and never lets go of it. It returns the oldest message that a pattern accepts, or else
// the Info of one that it has copied, or else neither.
func (h *Hub) search(p Pattern, purpose purpose, buf []byte, patience patience) (*Parcel, Info) {
	pattern := match.Pattern{Tag: p.Tag, Mask: p.Mask}
	if p.From != nil {
		pattern.Source = p.From.id
	}
	g := &h.guest
	g.pattern = pattern
	if !h.waiting.Empty() {
		if e := h.waiting.Find(pattern); e != nil {
			h.driver.Visit(nil)
			return e.Value, Info{}
		}
	}
	g.buf, g.open, g.copies, g.over, g.info.From = buf, true, purpose == toCopy, false, nil
	if patience == glance {
		h.driver.Glance(p.From.expected(), &g.over)
	} else {
		h.driver.Look(p.From.expected(), func() bool { return g.over })
	}
	g.buf, g.open, g.copies = nil, false, false
	if g.info.From != nil {
		return nil, g.info
	}
	if g.over {
		if e := h.waiting.Find(pattern); e != nil {
			return e.Value, Info{}
		}
	}
	return nil, Info{}
}
