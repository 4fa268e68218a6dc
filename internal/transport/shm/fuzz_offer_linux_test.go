package shm

import (
	"bytes"
	"testing"

	"github.com/ferry/ferry/internal/wire"
)

func forged(kind wire.LinkFrame, size int) uint64 { return uint64(wire.NewHead(kind, 0, size)) }

var offerSeeds = []struct {
	start  uint64
	script []byte
}{
	// Taken, refused, unanswered, and given up while the reader copies.
	{0, script(show, 5000, take, 0, consider, 0, copyOffer, 0, settle, 0, put, 5, take, 0)},
	{0, script(show, 5000, consider, 0, refuseOffer, 0, consider, 0, settle, 0, take, 0)},
	{0, script(show, 5000, rest, 0, settle, 0, consider, 0, takeOtherwise, 0)},
	{0, script(show, 5000, consider, 0, settle, 0, show, 5000, copyOffer, 0, take, 0, consider, 0, copyOffer, 0, settle, 0)},
	// Behind a frame and a wrap, and with no room.
	{linkBytes - 64, script(put, 5, show, wire.MaxInline, consider, 0, take, 0, take, 0, consider, 0, copyOffer, 0, settle, 0)},
	{0, script(put, 65_000, put, 65_000, put, 65_000, show, 65_000)},
	// A writer's forgeries: sound, too large, past the ring's end, and changed under the reader.
	{linkBytes - 32, script(damageWritersWord, forged(wire.LinkOffered, 16), consider, 0, copyOffer, 0, take, 0)},
	{0, script(damageWritersWord, forged(wire.LinkOffered, wire.MaxInline+1), consider, 0, take, 0)},
	{linkBytes - 32, script(damageWritersWord, forged(wire.LinkOffered, 17), consider, 0, take, 0)},
	{0, script(show, 5000, consider, 0, damageWritersWord, forged(wire.LinkTaking, 6000), copyOffer, 0, settle, 0)},
	// A reader's claim to have taken another size.
	{0, script(show, 5000, damageWritersWord, forged(wire.LinkTaken, 1<<24-1), settle, 0, put, 5)},
}

// The stages of the writer's latest offer.
const (
	unoffered = iota
	shown
	considered
	copied
	refused
)

// A bargain makes the moves of offers, and knows how each must end unless the ring is damaged.
type bargain struct {
	t              *testing.T
	writer, reader *Link
	damaged        bool
	stage          int
	body           []byte
	// held is the offer that the reader has yet to conclude, which may be an earlier one.
	held *Offered
}

// allows keeps each side to its own order of calls. Between them, the other may do anything.
func (b *bargain) allows(move uint8) bool {
	switch move {
	case put, show:
		return b.stage == unoffered
	case settle:
		return b.stage != unoffered
	case take, takeOtherwise, rest, consider:
		return b.held == nil
	case copyOffer, refuseOffer:
		return b.held != nil
	}
	return true
}

// place stands in for a key and an offset.
func (b *bargain) place() []byte { return b.body[:min(len(b.body), 40)] }

func (b *bargain) head() wire.Head {
	return wire.Head(b.reader.in.heads[b.reader.in.position%linkBytes/8].Load())
}

func (b *bargain) show(body []byte) {
	if b.body = body; b.writer.show(uint64(len(body)), len(body), b.place()) {
		b.stage = shown
	}
}

func (b *bargain) consider(framesAhead int) {
	head, position, hinted := b.head(), b.reader.in.position, b.reader.HasOffer()
	o, ok := b.reader.Consider()
	if b.reader.in.position != position || ok && !hinted || !ok && b.head() != head {
		b.t.Fatalf("considering %#x gives %t, leaves %#x and moves by %d", head, ok, b.head(), b.reader.in.position-position)
	}
	if due := b.stage == shown && framesAhead == 0 && head.Kind() != wire.LinkWrap; !b.damaged && ok != due {
		b.t.Fatalf("considering gives %t at stage %d, behind %d frames", ok, b.stage, framesAhead)
	}
	if !ok {
		return
	}
	if wantInRing(b.t, b.reader, o.Place); o.Size != head.Size() || o.Size > wire.MaxInline || len(o.Place) != o.Size {
		b.t.Fatalf("the head %#x offers %d bytes, with a place of %d", head, o.Size, len(o.Place))
	}
	if !b.damaged && (o.Size != len(b.body) || o.Tag != uint64(o.Size) || !bytes.HasPrefix(o.Place, b.place())) {
		b.t.Fatalf("an offer of %d bytes is not the one shown", o.Size)
	}
	if b.held = &o; b.stage == shown {
		b.stage = considered
	}
}

func (b *bargain) conclude(copies bool) {
	o, head, position := *b.held, b.head(), b.reader.in.position
	stands := head == wire.NewHead(wire.LinkTaking, 0, o.Size)
	taken := b.reader.Conclude(o, copies)
	if taken != (copies && stands) || !stands && b.head() != head || !b.damaged && stands != (b.stage == considered) {
		b.t.Fatalf("concluding %#x with %t at stage %d gives %t and leaves %#x", head, copies, b.stage, taken, b.head())
	}
	b.wantMoved("reader", b.reader.in.position-position, taken, o.Size)
	if b.held = nil; b.stage == considered {
		if b.stage = refused; taken {
			b.stage = copied
		}
	}
}

func (b *bargain) settle() (taken bool) {
	out := &b.writer.out
	position := out.position
	if taken = b.writer.settle(len(b.body)); !b.damaged && taken != (b.stage == copied) {
		b.t.Fatalf("settling gives %t at stage %d", taken, b.stage)
	}
	if head := out.heads[position%linkBytes/8].Load(); !taken && head != 0 {
		b.t.Fatalf("an offer in vain leaves the head %#x", head)
	}
	b.wantMoved("writer", out.position-position, taken, len(b.body))
	b.stage = unoffered
	return taken
}

func (b *bargain) wantMoved(side string, by uint64, taken bool, size int) {
	if taken && by != frameBytes(wire.NewHead(wire.Tagged, 0, size)) || !taken && by != 0 {
		b.t.Fatalf("the %s moves by %d for an offer of %d bytes; taken: %t", side, by, size, taken)
	}
}
