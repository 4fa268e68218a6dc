package lane

import (
	"sync"

	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// flight is a chunk that has been sent and not answered.
type flight struct {
	chunk *transport.Chunk
	op    wire.Op
	bulk  bool
	local [][]byte
	// filled says that a READ's bytes have come.
	filled bool
}

// window holds a lane's flights. The sender adds them, and the receiver takes them out. Once full,
// it stays so until half is free, so that the sender is woken seldom.
type window struct {
	shape Shape

	mu      sync.Mutex
	flights []flight
	free    []uint16
	// spare chunks are reused only by the sender, which may still be leaving one that is answered.
	spare []*transport.Chunk
	bytes int64
	full  bool
}

func (w *window) count() int { return len(w.flights) - len(w.free) }

func (w *window) state() (full, empty bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.full, w.count() == 0
}

func (w *window) takeSpare() *transport.Chunk {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.spare) == 0 {
		return &transport.Chunk{}
	}
	chunk := w.spare[len(w.spare)-1]
	w.spare = w.spare[:len(w.spare)-1]
	return chunk
}

func (w *window) putSpare(chunk *transport.Chunk) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spare = append(w.spare, chunk)
}

func (w *window) add(f flight) (slot uint16) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.free); n > 0 {
		slot, w.free = w.free[n-1], w.free[:n-1]
	} else {
		slot, w.flights = uint16(len(w.flights)), append(w.flights, flight{})
	}
	w.flights[slot] = f
	w.bytes += f.chunk.Bytes
	w.full = w.bytes >= w.shape.Window || w.count() >= w.shape.Slots
	return slot
}

// find returns the flight that a response is for, and notes if that brings its bytes.
func (w *window) find(r wire.Response) (flight, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if int(r.Slot) >= len(w.flights) || w.flights[r.Slot].chunk == nil {
		return flight{}, wire.Malformed("a response to no request")
	}
	f := &w.flights[r.Slot]
	if r.Data {
		if f.op != wire.Read || f.filled || int64(r.Size) != f.chunk.Bytes {
			return flight{}, wire.Malformed("%d bytes that were not asked for", r.Size)
		}
		f.filled = true
	}
	return *f, nil
}

// remove frees a slot, and says whether the sender can go on again.
func (w *window) remove(slot uint16) (reopened bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	chunk := w.flights[slot].chunk
	w.flights[slot], w.free, w.spare = flight{}, append(w.free, slot), append(w.spare, chunk)
	w.bytes -= chunk.Bytes
	reopened = w.full && w.bytes <= w.shape.Window/2 && w.count() <= w.shape.Slots/2
	w.full = w.full && !reopened
	return reopened
}

// unanswered is called once both goroutines have stopped.
func (w *window) unanswered() (chunks []*transport.Chunk) {
	for _, f := range w.flights {
		if f.chunk != nil {
			chunks = append(chunks, f.chunk)
		}
	}
	return chunks
}
