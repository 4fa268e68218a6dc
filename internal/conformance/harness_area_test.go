//go:build linux

package conformance

import (
	"bytes"
	"context"
	"hash/crc32"
	"sync/atomic"

	"github.com/ferry/ferry"
)

// An area is a party's region, with a model of what it should hold.
type area struct {
	owner *party
	made
	// model is nil while the bytes are undefined.
	model []byte
}

type made struct {
	Number int
	Key    ferry.Key
}

var lastSeed atomic.Uint64

// make returns a new area that holds a pattern of its own.
func (p *party) make(s spec) *area {
	p.t.Helper()
	a := &area{owner: p, made: makeRegion.on(p, s)}
	p.areas[a.Key] = a
	a.refill()
	return a
}

func (a *area) refill() {
	a.owner.t.Helper()
	fillRegion.on(a.owner, a.remodel())
}

// remodel gives the model a new pattern, and returns the order that does the same to the region.
func (a *area) remodel() filling {
	seed := lastSeed.Add(1)
	if a.model == nil {
		a.model = make([]byte, a.Key.Size())
	}
	fillPattern(a.model, seed)
	return filling{a.Number, seed}
}

func (a *area) whole() ferry.Span { return a.Key.Span() }

func (a *area) block(offset, length int64) ferry.Span {
	return ferry.Span{Key: a.Key, Offset: offset, Len: length}
}

func (a *area) strided(offset, length, stride, count int64) ferry.Span {
	return ferry.Span{Key: a.Key, Offset: offset, Len: length, Stride: stride, Count: count}
}

// blocks cuts the whole area into blocks of that length.
func (a *area) blocks(length int64) ferry.Span {
	return a.strided(0, length, length, a.Key.Size()/length)
}

// backing works for an area in this process.
func (a *area) backing() *backing { return a.owner.backings[a.Number] }

// close closes the region, and forgets it.
func (a *area) close() {
	a.owner.t.Helper()
	closeRegion.on(a.owner, a.Number)
	delete(a.owner.areas, a.Key)
}

// discard closes the region, checks its guards, and frees its memory.
func (a *area) discard() {
	a.owner.t.Helper()
	discardRegion.on(a.owner, a.Number)
	delete(a.owner.areas, a.Key)
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// matchesModel spares the pipe the bytes.
func (a *area) matchesModel() bool {
	a.owner.t.Helper()
	return sumRegion.on(a.owner, a.Number) == checksum(a.model)
}

func (a *area) verify() {
	a.owner.t.Helper()
	if !a.matchesModel() {
		a.compare(readRegion.on(a.owner, a.Number))
		a.owner.t.Fatalf("region %d of %s came to match its model too late", a.Number, a.owner.Name)
	}
}

func (a *area) compare(got []byte) {
	a.owner.t.Helper()
	if bytes.Equal(got, a.model) {
		return
	}
	first := 0
	for first < min(len(got), len(a.model)) && got[first] == a.model[first] {
		first++
	}
	a.owner.t.Fatalf("region %d of %s differs from its model, first at offset %d of %d",
		a.Number, a.owner.Name, first, len(a.model))
}

// verify compares every defined area of the party with its model.
func (p *party) verify() {
	p.t.Helper()
	for _, a := range p.areas {
		if a.model != nil {
			a.verify()
		}
	}
}

var makeRegion = define(func(n *node, s spec) (made, error) {
	b, err := newBacking(n.agent, s)
	if err != nil {
		return made{}, err
	}
	n.backings = append(n.backings, b)
	return made{len(n.backings) - 1, b.region.Key()}, nil
})

type filling struct {
	Number int
	Seed   uint64
}

var fillRegion = action(func(n *node, f filling) error {
	n.backings[f.Number].use(func(b []byte) { fillPattern(b, f.Seed) })
	return nil
})

var readRegion = define(func(n *node, number int) (contents []byte, _ error) {
	n.backings[number].use(func(b []byte) { contents = bytes.Clone(b) })
	return contents, nil
})

var sumRegion = define(func(n *node, number int) (sum uint32, _ error) {
	n.backings[number].use(func(b []byte) { sum = checksum(b) })
	return sum, nil
})

var discardRegion = action(func(n *node, number int) error {
	b := n.backings[number]
	n.backings[number] = nil
	return b.free()
})

var closeRegion = action(func(n *node, number int) error {
	return patiently(n.backings[number].region.Close)
})

// revokeRegion closes a region with a context that has already ended.
var revokeRegion = action(func(n *node, number int) error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return n.backings[number].region.Close(ctx)
})

var poisonRegion = action(func(n *node, number int) error {
	n.backings[number].use(func(b []byte) { repeat(b, copy(b, []byte{poison})) })
	return nil
})

var countPoison = define(func(n *node, number int) (count int64, _ error) {
	n.backings[number].use(func(b []byte) { count = int64(bytes.Count(b, []byte{poison})) })
	return count, nil
})
