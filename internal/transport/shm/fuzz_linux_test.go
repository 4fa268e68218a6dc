package shm

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// A script is a series of moves, each a byte and a 64-bit number. Until a move has damaged the shared
// memory, what was put in comes out. After that nothing may panic, hang or leave the ring.
const (
	put = iota
	take
	takeOtherwise
	rest
	show
	consider
	copyOffer
	refuseOffer
	settle
	damageWritersWord
	damageReadersWord
	damageFlags
	moves

	mostMoves = 64
)

func script(movesAndNumbers ...uint64) []byte {
	var e wire.Encoder
	for pair := range slices.Chunk(movesAndNumbers, 2) {
		e.U8(uint8(pair[0]))
		e.U64(pair[1])
	}
	return e
}

func play(script []byte, move func(move uint8, n uint64) (more bool)) {
	d := wire.Decode(script)
	for i := 0; i < mostMoves && len(d.Rest()) > 0 && move(d.U8()%moves, d.U64()); i++ {
	}
}

func FuzzRings(f *testing.F) {
	f.Add(uint64(0), script(put, 5, put, 0, take, 5, takeOtherwise, 0, rest, 0, put, 60_000, take, 60_000))
	f.Add(uint64(ringBytes-64), script(put, 65_000, put, 65_000, put, 65_000, put, 65_000, take, 9, rest, 0, put, 65_000, take, 200_000))
	f.Add(uint64(ringBytes-64), script(damageWritersWord, uint64(wire.NewHead(wire.Tagged, 0, 100)), takeOtherwise, 1, take, 1))
	f.Add(uint64(64), script(damageWritersWord, uint64(wire.NewHead(wire.LinkWrap, 0, 0)), take, 1, damageFlags, 1, put, 1))
	f.Add(uint64(0), script(damageReadersWord, 1<<63, put, 65_000, damageWritersWord, ringBytes, take, 200_000))
	for _, seed := range offerSeeds {
		f.Add(seed.start, seed.script)
	}
	source := make([]byte, 2*ringBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	linkWriter, linkReader := newLinks(f)
	pipeWriter, pipeReader := pipes(f)
	sink := make([]byte, ringBytes/4)
	f.Fuzz(func(t *testing.T, start uint64, script []byte) {
		start %= 1 << 62 // a century's bytes
		playLink(t, linkWriter, linkReader, start&^(frameAlign-1), script, source)
		playPipe(t, pipeWriter, pipeReader, start, script, source, sink)
	})
}

func playLink(t *testing.T, writer, reader *Link, start uint64, script, source []byte) {
	shared := &writer.out
	clear(shared.data[:])
	shared.position, reader.in.position, reader.told, writer.limit = start, start, start, 0
	shared.taken.Store(start)
	writer.offers = offers{}
	var queued [][]byte
	damaged := false
	deal := bargain{t: t, writer: writer, reader: reader}
	came := func(word uint64, body []byte) {
		if wantInRing(t, reader, body); damaged {
			return
		}
		if len(queued) == 0 || word != uint64(len(body)) || !bytes.Equal(body, queued[0]) {
			t.Fatalf("a frame of %d bytes was not the next one put", len(body))
		}
		queued = queued[1:]
	}
	send := func(body []byte) (room bool) {
		if room = writer.Put(wire.NewHead(wire.Tagged, 0, len(body)), uint64(len(body)), nil, body); room {
			queued = append(queued, body)
		}
		return room
	}
	play(script, func(move uint8, n uint64) bool {
		if !deal.allows(move) {
			return true
		}
		damaged = damaged || move >= damageWritersWord
		switch deal.damaged = damaged; move {
		case put:
			body := source[n%251:][:n%(wire.MaxLinkBody+1)]
			if !send(body) && !damaged && len(queued) == 0 && reader.told == reader.in.position {
				t.Fatalf("an empty ring has no room for %d bytes", len(body))
			}
		case take:
			head, word, body := reader.Next()
			if head != 0 {
				came(word, body)
			} else if !damaged && len(queued) > 0 {
				t.Fatal("a frame is lost")
			}
			if len(body) > wire.MaxLinkBody || head.Kind() != wire.LinkDamaged && len(body) != head.Size() {
				t.Fatalf("the head %#x has a body of %d bytes", head, len(body))
			}
		case takeOtherwise:
			if body, tag, ok := reader.TakeTagged(0, 0); ok {
				came(tag, body)
			}
		case rest:
			if reader.Arm() && !damaged && len(queued) > 0 {
				t.Fatal("the reader would sleep on a frame")
			}
			if deal.stage == unoffered {
				writer.Rest()
			}
		case show:
			deal.show(source[n%251:][:n%(wire.MaxInline+1)])
		case consider:
			deal.consider(len(queued))
		case copyOffer, refuseOffer:
			deal.conclude(move == copyOffer)
		case settle:
			if !deal.settle() && !send(deal.body) && !damaged {
				t.Fatal("an offer had room, and its frame has none")
			}
		case damageWritersWord:
			shared.heads[reader.in.position%linkBytes/8].Store(n)
		case damageReadersWord:
			shared.taken.Store(shared.position + n)
		case damageFlags:
			shared.readerWaits.Store(n)
			shared.writerWaits.Store(n >> 32)
		}
		return true
	})
	wantZeros(t, writer.memory[linkHeader-cacheLine:][:cacheLine], writer.memory[linkHeader+linkBytes:][:wire.MaxLinkBody])
}

func playPipe(t *testing.T, writer, reader *Pipe, start uint64, script, source, sink []byte) {
	out, in := &writer.out, &reader.in
	for _, end := range []*ringEnd{out, in} {
		end.position, end.seen, end.posted = start, start, start
		end.mine.Store(start)
		testkit.Must(t, end.bell.SetReadDeadline(past)) // so that an end which would sleep fails
	}
	damaged := false
	play(script, func(move uint8, n uint64) bool {
		var err error
		size := n % uint64(len(sink))
		out.spin, in.spin = 0, 0
		switch damaged = damaged || move >= damageWritersWord; move {
		case put:
			err = writer.Write(source[(out.position-start)%ringBytes:][:min(size, ringBytes-(out.position-start)%ringBytes)])
			if err != nil && !damaged && out.position-in.posted != ringBytes {
				t.Fatalf("the writer stops with %d bytes in the ring: %v", out.position-in.posted, err)
			}
		case take, takeOtherwise:
			at := (in.position - start) % ringBytes
			got := sink[:min(size, ringBytes-at)]
			if move == takeOtherwise {
				err = writer.Flush()
			}
			if err = errors.Join(err, reader.Read(got)); !damaged && (err == nil && !bytes.Equal(got, source[at:][:len(got)]) || err != nil && in.position != out.posted) {
				t.Fatalf("wrong or missing bytes at %d: %v", at, err)
			}
		case rest:
			err = writer.Flush()
		case damageWritersWord, damageReadersWord, damageFlags:
			[]*atomic.Uint64{out.mine, in.mine, in.myFlag}[move-damageWritersWord].Store(in.position + n)
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && (!damaged || !errors.Is(err, fault.ErrInvalid)) {
			t.Fatal(err)
		}
		return !errors.Is(err, fault.ErrInvalid)
	})
	wantZeros(t, writer.memory[ringHeader-cacheLine:][:cacheLine], writer.memory[pipeBytes/2:][:ringStep])
}

func wantInRing(t *testing.T, reader *Link, body []byte) {
	if at := sys.Address(body) - sys.Address(reader.in.data[:]); len(body) > 0 && (at > linkBytes || int(at)+len(body) > linkBytes) {
		t.Fatalf("a body of %d bytes at %d leaves the ring", len(body), at)
	}
}

func wantZeros(t *testing.T, before, after []byte) {
	if bytes.Count(before, []byte{0})+bytes.Count(after, []byte{0}) != len(before)+len(after) {
		t.Fatal("the writer has left its ring")
	}
}
