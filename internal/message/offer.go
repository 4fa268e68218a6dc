package message

import (
	"github.com/ferry/ferry/internal/wire"
)

// offerFrom is the size from which a copy takes longer than the exchange that spares it.
const offerFrom = 4 << 10

// sendInPlace lets a receive that is waiting on this host copy a small message straight out of memory from Alloc.
func (o *outbox) sendInPlace(tag uint64, data []byte) (taken bool) {
	if o.rings == nil || !o.rings.WorthOffering() {
		return false
	}
	region, offset, _ := o.channel.peer.Locate(data)
	if region == (wire.Key{}) {
		return false
	}
	o.scratch = o.scratch[:0]
	o.scratch.Key(region)
	o.scratch.I64(offset)
	return o.rings.Offer(tag, len(data), o.scratch)
}

// takeOffer copies an offered message to the receive that waits for it, and returns its bytes, or 0.
func (c *Channel) takeOffer() int {
	offered, ok := c.rings.Consider()
	if !ok {
		return 0
	}
	h, info := c.hub, Info{c, offered.Tag, offered.Size}
	var posted *receive
	var buf []byte
	if e := h.posted.Find(c.id, info.Tag); e != nil {
		posted, buf = e.Value, e.Value.buf
	} else if h.guest.copies && h.guest.pattern.Matches(c.id, info.Tag) {
		buf = h.guest.buf
	}
	copied := false
	if d := wire.Decode(offered.Place); len(buf) > 0 {
		copied = c.peer.CopyOffered(d.Key(), d.I64(), buf[:min(len(buf), info.Len)])
	}
	if !c.rings.Conclude(offered, copied) {
		return 0
	}
	if c.readAtOnce(info.Len); posted != nil {
		h.posted.Remove(&posted.entry)
		posted.end(info, truncation(info.Len, len(buf)))
	} else {
		h.guest.over, h.guest.copies, h.guest.info = true, false, info
	}
	return wire.LinkHeader + info.Len
}
