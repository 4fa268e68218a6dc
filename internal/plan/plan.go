package plan

import (
	"errors"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// Plan pairs the blocks of two selections. It reads as one stream of bytes, which any number of
// workers can cut into batches. It is immutable.
type Plan struct {
	// Bytes and Blocks are what moves, after merging the runs that are contiguous on both sides.
	Bytes, Blocks int64

	sides [2]selection
	// asked are the sides before merging, in whose numbers errors are reported.
	asked [2]selection
	// uniform is every block's length. If it is 0, marks say where in the stream blocks start.
	uniform int64
	marks   []mark
}

// New checks that two choices pair up, and copies their indices.
func New(local, remote Choice) (*Plan, error) {
	if local.List == nil || remote.List == nil {
		return nil, fault.New(fault.ErrInvalid, "Local and Remote must come from a list's All or Pick")
	}
	p := &Plan{Blocks: local.count()}
	if n := remote.count(); n != p.Blocks {
		return nil, &fault.AtBlock{Block: min(n, p.Blocks), Err: fault.New(fault.ErrInvalid,
			"%d local blocks can't pair up with %d remote ones", p.Blocks, n)}
	}
	for side, choice := range [2]Choice{local, remote} {
		var err error
		if p.sides[side], err = newSelection(choice, fault.Side(side)); err != nil {
			return nil, err
		}
	}
	p.asked = p.sides
	if err := p.pair(); err != nil {
		return nil, err
	}
	return p, nil
}

// OneBlock returns the plan that moves the first bytes of each side's region 0, which has no key.
func OneBlock(bytes int64) *Plan {
	l := &List{runs: []run{{length: bytes, end: 1}}, keys: make([]wire.Key, 1), blocks: 1, bytes: bytes, uniform: bytes}
	all := Choice{List: l.finish(), All: true}
	p, _ := New(all, all) // a list pairs up with itself
	return p
}

// Keys returns the regions that a side uses. Extents index into it.
func (p *Plan) Keys(side fault.Side) []wire.Key { return p.sides[side].keys }

// Footprint is how much of a region a plan uses.
type Footprint struct{ Bytes, End int64 }

// Footprints returns one for each of a side's Keys.
func (p *Plan) Footprints(side fault.Side) []Footprint {
	out := make([]Footprint, len(p.Keys(side)))
	p.sides[side].each(func(region uint32, r run) bool {
		out[region].Bytes += r.count() * r.length
		out[region].End = max(out[region].End, r.at(r.end-1)+r.length)
		return true
	})
	return out
}

// Blame names the block behind an error about a place in a region.
func (p *Plan) Blame(err error) error {
	place, ok := errors.AsType[*fault.InRegion](err)
	if !ok {
		return err
	}
	side := &p.asked[place.Side]
	block := side.blockAt(place.Region, place.Offset)
	if block < 0 {
		block = side.blockAt(place.Region, fault.Anywhere)
	}
	return &fault.AtBlock{Block: block, Err: err}
}
