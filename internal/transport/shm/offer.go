package shm

import (
	"encoding/binary"
	"time"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// An offer spares a Tagged frame its copy into the ring. In the frame's place the writer says where the
// body lies, and a reader who is waiting for it copies it from there.
//
// The head goes from LinkOffered through LinkTaking to LinkTaken, by the reader's swaps. Until then either
// side can swap it to 0, and the writer puts the frame as usual. So neither waits long for the other, and
// what a reader has copied counts only if its last swap succeeds.

const (
	// A reader who polls answers within answerWithin, and has copied within takenWithin.
	answerWithin, takenWithin = 2 * time.Microsecond, 50 * time.Microsecond
	// mostSkips is how many frames go unoffered after a run of offers that nobody took.
	mostSkips = 255
)

// offers holds them back after each that was in vain, for twice as long as the last time.
type offers struct{ skips, pause int }

// heard is called for each frame that comes.
func (l *Link) heard() {
	if !l.turned.Load() {
		l.turned.Store(true)
	}
}

// WorthOffering is asked for each frame that could be offered. Frames that all go one way are faster
// through the ring, where both sides copy at once.
func (l *Link) WorthOffering() bool {
	if !l.turned.Load() {
		return false
	}
	l.turned.Store(false)
	if l.skips > 0 {
		l.skips--
		return false
	}
	return l.out.readerWaits.Load() == 0
}

// Offer says whether the reader has taken a Tagged frame whose body lies at a place that it can map.
func (l *Link) Offer(tag uint64, size int, place []byte) (taken bool) {
	return l.show(tag, size, place) && l.settle(size)
}

// show says whether there was room.
func (l *Link) show(tag uint64, size int, place []byte) bool {
	head := wire.NewHead(wire.Tagged, 0, size)
	if !l.makeRoom(head) {
		return false
	}
	o := &l.out
	at := o.position % linkBytes
	binary.LittleEndian.PutUint64(o.data[(at+frameBytes(head))%linkBytes:], 0)
	binary.LittleEndian.PutUint64(o.data[at+8:], tag)
	copy(o.data[at+wire.LinkHeader:], place)
	sys.Publish()
	announce(&o.heads[at/8], uint64(wire.NewHead(wire.LinkOffered, 0, size)))
	return true
}

func (l *Link) settle(size int) (taken bool) {
	if taken = l.out.awaitTaker(); taken {
		l.out.position, l.pause = l.out.position+frameBytes(wire.NewHead(wire.Tagged, 0, size)), 0
	} else {
		l.skips, l.pause = l.pause, min(2*l.pause+1, mostSkips)
	}
	return taken
}

// awaitTaker leaves the head 0 unless the offer was taken.
func (h *half) awaitTaker() bool {
	word := &h.heads[h.position%linkBytes/8]
	for start, polls := time.Now(), 1; ; polls++ {
		head := wire.Head(word.Load())
		if head == 0 || head.Kind() == wire.LinkTaken {
			return head != 0
		}
		if polls%256 != 0 {
			continue
		}
		if waited := time.Since(start); waited > takenWithin || waited > answerWithin && head.Kind() != wire.LinkTaking {
			return wire.Head(word.Swap(0)).Kind() == wire.LinkTaken
		}
	}
}

// An Offered frame is at the reader's position.
type Offered struct {
	Tag  uint64
	Size int
	// Place is valid until the writer gives up.
	Place []byte
}

// HasOffer says whether Consider is worth a call.
func (l *Link) HasOffer() bool {
	return wire.Head(l.in.heads[l.in.position%linkBytes/8].Load()).Kind() == wire.LinkOffered
}

// Consider returns the offer that is there, if any. Conclude must follow.
func (l *Link) Consider() (_ Offered, ok bool) {
	at := l.in.position % linkBytes
	word := &l.in.heads[at/8]
	head := wire.Head(word.Load())
	if head.Kind() != wire.LinkOffered || head.Size() > wire.MaxInline || at+frameBytes(head) > linkBytes ||
		!word.CompareAndSwap(uint64(head), uint64(wire.NewHead(wire.LinkTaking, 0, head.Size()))) {
		return Offered{}, false
	}
	sys.Observe()
	frame := l.in.data[at+8:]
	return Offered{binary.LittleEndian.Uint64(frame), head.Size(), frame[8:][:head.Size()]}, true
}

// Conclude says whether the frame is taken. If not, it will come as usual.
func (l *Link) Conclude(o Offered, copied bool) (taken bool) {
	taking, outcome := wire.NewHead(wire.LinkTaking, 0, o.Size), wire.Head(0)
	if copied {
		outcome = wire.NewHead(wire.LinkTaken, 0, o.Size)
	}
	if taken = l.in.heads[l.in.position%linkBytes/8].CompareAndSwap(uint64(taking), uint64(outcome)) && copied; taken {
		l.in.position += frameBytes(taking)
		l.heard()
	}
	return taken
}
