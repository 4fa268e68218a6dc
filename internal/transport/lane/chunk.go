package lane

import (
	"slices"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// chunk is the places that a request names, at their owner.
type chunk struct {
	handles []wire.Handle
	extents []wire.Extent
}

// tableSize is the size of a request's extents and handles.
func tableSize(r wire.Request) int {
	return int(r.Extents)*wire.ExtentSize + int(r.Handles)*wire.HandleSize
}

func (c *chunk) parse(request wire.Request, table []byte) error {
	count := int(request.Extents)
	c.extents = slices.Grow(c.extents[:0], count)[:count]
	total := uint64(0)
	for i := range c.extents {
		x := wire.ParseExtent(table[i*wire.ExtentSize:])
		if x.Region >= request.Handles || x.Len == 0 {
			return wire.Malformed("an extent is empty or names no region")
		}
		c.extents[i], total = x, total+uint64(x.Len)
	}
	if total == 0 || total != uint64(request.Bytes) {
		return wire.Malformed("a chunk's extents don't add up")
	}
	c.handles = c.handles[:0]
	for d := wire.Decode(table[count*wire.ExtentSize:]); len(d.Rest()) > 0; {
		c.handles = append(c.handles, wire.Handle(d.U64()))
	}
	return nil
}

// bind returns the chunk's memory, as a payload that has failed if the owner refuses it.
func (c *chunk) bind(owner Owner, request wire.Request) transport.Payload {
	memory, refusal := owner.Bind(request.Op, c.handles, c.extents)
	return transport.Payload{
		Cursor: memcopy.Cursor{Memory: memory, Extents: c.extents}, Guard: owner, Side: fault.Remote,
		Bulk: request.Flags&wire.Bulk != 0, Left: int(request.Bytes), Err: refusal,
	}
}
