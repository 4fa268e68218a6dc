package lane

import (
	"slices"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// A packet is a small chunk as one frame: a lane's request, answered by a READ's bytes. It goes over
// the session's link, where it wakes no goroutine and waits behind no window.

// FitsPacket says whether a job is small enough.
func FitsPacket(bytes, blocks int64) bool { return bytes <= wire.MaxInline && blocks <= 128 }

// Asker is the Mover for packets, of one run at a time. Unlike other Movers it waits for the peer,
// and ends that wait itself when the job is stopped.
type Asker struct {
	// Ask sends a request, and fills answer.
	Ask     func(w *transport.Work, request, answer []byte) error
	encoder encoder
}

// Move implements transport.Mover.
func (a *Asker) Move(w *transport.Work, b *plan.Batch, scratch *transport.Scratch) error {
	head := a.encoder.request(wire.Request{Op: w.Op}, b, w.Handles)
	scratch.Packet = append(slices.Grow(scratch.Packet[:0], len(head)+int(b.Bytes)), head...)
	bytes := scratch.Packet[len(head):][:b.Bytes]
	scratch.Payload = transport.Payload{
		Cursor: memcopy.Cursor{Memory: w.Local, Extents: b.Local}, Guard: transport.Unguarded{}, Side: fault.Local,
	}
	local := &scratch.Payload
	if w.Op == wire.Write {
		if local.Gather(bytes); local.Err != nil {
			return local.Err
		}
		return a.Ask(w, scratch.Packet[:len(head)+len(bytes)], nil)
	}
	if err := a.Ask(w, scratch.Packet, bytes); err != nil {
		return err
	}
	local.Scatter(bytes)
	return local.Err
}

// Answerer is the owner's end for one peer's packets.
type Answerer struct {
	Owner Owner
	chunk
	payload transport.Payload
}

// Answer applies a packet, and appends a READ's bytes to answer.
func (a *Answerer) Answer(packet, answer []byte) ([]byte, error) {
	if len(packet) < wire.RequestSize {
		return answer, wire.Malformed("a packet ends too early")
	}
	request, err := wire.ParseRequest(packet)
	if err != nil {
		return answer, err
	}
	rest, size, bytes := packet[wire.RequestSize:], tableSize(request), int(request.Bytes)
	if request.Op == 0 || bytes > wire.MaxInline || len(rest) < size || request.Op == wire.Write && len(rest) != size+bytes {
		return answer, wire.Malformed("a packet's parts don't add up")
	}
	if err := a.parse(request, rest[:size]); err != nil {
		return answer, err
	}
	if a.payload = a.bind(a.Owner, request); request.Op == wire.Write {
		a.payload.Scatter(rest[size:])
	} else {
		answer = slices.Grow(answer, bytes)[:len(answer)+bytes]
		a.payload.Gather(answer[len(answer)-bytes:])
	}
	if a.payload.Err == nil {
		a.Owner.Applied(request.Op, int64(bytes))
	}
	return answer, Blame(a.payload.Err, a.handles)
}
