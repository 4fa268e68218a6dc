package lane

import (
	"slices"

	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/wire"
)

// encoder writes requests. Each has a table of just the regions that its chunk uses.
type encoder struct {
	buffer wire.Encoder
	// used lists the job's regions in the chunk's table, and places gives each one's place plus one.
	used, places []uint32
}

func (e *encoder) prompt() []byte {
	e.buffer = e.buffer[:0]
	e.buffer.Request(wire.Request{Flags: wire.Prompt})
	return e.buffer
}

func (e *encoder) intact(is bool) []byte {
	e.buffer = e.buffer[:0]
	e.buffer.Bool(is)
	return e.buffer
}

// request returns bytes that are valid until the next call.
func (e *encoder) request(r wire.Request, chunk *plan.Batch, handles []wire.Handle) []byte {
	if len(e.places) < len(handles) {
		e.places = make([]uint32, len(handles))
	}
	size := wire.RequestSize + len(chunk.Remote)*wire.ExtentSize
	body := slices.Grow(e.buffer[:0], size)[:size]
	e.used = e.used[:0]
	for i, x := range chunk.Remote {
		if e.places[x.Region] == 0 {
			e.used = append(e.used, x.Region)
			e.places[x.Region] = uint32(len(e.used))
		}
		x.Region = e.places[x.Region] - 1
		wire.PutExtent(body[wire.RequestSize+i*wire.ExtentSize:], x)
	}
	r.Handles, r.Extents, r.Bytes = uint32(len(e.used)), uint32(len(chunk.Remote)), uint32(chunk.Bytes)
	e.buffer = body[:0]
	e.buffer.Request(r)
	e.buffer = body
	for _, region := range e.used {
		e.buffer.U64(uint64(handles[region]))
		e.places[region] = 0
	}
	return e.buffer
}
