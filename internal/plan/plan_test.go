package plan

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

func key(n int, size int64) wire.Key {
	return wire.Key{ID: [16]byte{byte(n), byte(n >> 8), 1}, Size: size, Prot: wire.AllRights}
}

func list(t testing.TB, spans ...Span) *List {
	t.Helper()
	l, err := NewList(len(spans), func(i int) Span { return spans[i] })
	if err != nil {
		t.Fatal(err)
	}
	return l
}

type place struct {
	key    wire.Key
	offset int64
}

// side makes spans whose blocks have the given lengths, and expands them the plain way.
func side(r *rand.Rand, lengths []int64) (spans []Span, blocks [][]place) {
	for len(lengths) > 0 {
		length, count := lengths[0], 1
		for count < len(lengths) && lengths[count] == length && r.IntN(8) > 0 {
			count++
		}
		s := Span{Key: key(r.IntN(5), 1<<20), Offset: r.Int64N(64), Len: length, Count: int64(count)}
		s.Stride = max(1, length+r.Int64N(2)*r.Int64N(9))
		for n := range int64(count) {
			var block []place
			for b := range length {
				block = append(block, place{s.Key, s.Offset + n*s.Stride + b})
			}
			blocks = append(blocks, block)
		}
		spans, lengths = append(spans, s), lengths[count:]
		if r.IntN(10) == 0 {
			spans = append(spans, Span{Key: key(9, 1), Len: 1, Stride: 1})
		}
	}
	return spans, blocks
}

func choose(r *rand.Rand, t *testing.T, lengths []int64, index []int) (Choice, [][]place) {
	if index != nil && r.IntN(3) == 0 { // a whole list against a pick
		picked := make([]int64, len(index))
		for i, block := range index {
			picked[i] = lengths[block]
		}
		lengths, index = picked, nil
	}
	spans, blocks := side(r, lengths)
	if index == nil {
		return Choice{List: list(t, spans...), All: true}, blocks
	}
	picked := make([][]place, len(index))
	for i, block := range index {
		picked[i] = blocks[block]
	}
	return Choice{List: list(t, spans...), Index: index}, picked
}

func expand(keys []wire.Key, extents []wire.Extent) (places []place) {
	for _, x := range extents {
		for b := range int64(x.Len) {
			places = append(places, place{keys[x.Region], x.Offset + b})
		}
	}
	return places
}

func TestBatchesMatchAPlainExpansion(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		lengths, length := make([]int64, 1+r.IntN(300)), r.Int64N(20)
		changes := []int{1, 10, 1 << 30}[r.IntN(3)]
		for i := range lengths {
			if r.IntN(changes) == 0 {
				length = r.Int64N(20) * r.Int64N(2)
			}
			lengths[i] = length
		}
		var index []int
		if r.IntN(3) > 0 {
			index = make([]int, r.IntN([]int{4, 400}[r.IntN(2)]))
			for i := range index {
				index[i] = r.IntN(len(lengths))
			}
		}
		local, localBlocks := choose(r, t, lengths, index)
		remote, remoteBlocks := choose(r, t, lengths, index)
		p, err := New(local, remote)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		var got [2][]place
		var b Batch
		maxBytes, maxBlocks := 1+r.Int64N(200), 1+r.IntN(80)
		for from := int64(0); from < p.Bytes; {
			to := p.Cut(from, maxBytes, maxBlocks)
			if p.Fill(&b, from, to, nil); b.Bytes != to-from || b.Bytes > maxBytes || len(b.Local) > maxBlocks {
				t.Fatalf("seed %d: %d bytes in %d extents between %d and %d", seed, b.Bytes, len(b.Local), from, to)
			}
			got[0] = append(got[0], expand(p.Keys(fault.Local), b.Local)...)
			got[1] = append(got[1], expand(p.Keys(fault.Remote), b.Remote)...)
			from = to
		}
		for s, blocks := range [][][]place{localBlocks, remoteBlocks} {
			if !slices.Equal(got[s], slices.Concat(blocks...)) {
				t.Fatalf("seed %d: the %v side differs", seed, fault.Side(s))
			}
			checkRegions(t, seed, p, fault.Side(s), blocks)
		}
	}
}

func checkRegions(t *testing.T, seed uint64, p *Plan, s fault.Side, blocks [][]place) {
	for region, footprint := range p.Footprints(s) {
		want, first := Footprint{}, int64(-1)
		for n, block := range blocks {
			if len(block) > 0 && block[0].key == p.Keys(s)[region] {
				want = Footprint{want.Bytes + int64(len(block)), max(want.End, block[len(block)-1].offset+1)}
				if first < 0 {
					first = int64(n)
				}
			}
		}
		if footprint != want || first < 0 {
			t.Fatalf("seed %d: region %d has %+v, want %+v", seed, region, footprint, want)
		}
		at, _ := errors.AsType[*fault.AtBlock](p.Blame(fault.Region(s, region, fault.ErrStale)))
		if at.Block != first {
			t.Fatalf("seed %d: blamed block %d, want %d", seed, at.Block, first)
		}
	}
}

func TestContiguousRunsBecomeOneBlock(t *testing.T) {
	all := Choice{List: list(t, Span{Key: key(1, 1<<31), Len: 1, Stride: 1, Count: 1 << 31}), All: true}
	p, err := New(all, all)
	if err != nil || p.Blocks != 1 || p.Bytes != 1<<31 {
		t.Fatalf("%+v, %v", p, err)
	}
}

func TestABlockOfOverFourGiBIsCutRight(t *testing.T) {
	const size = 5<<30 + 3
	l := list(t, Span{Key: key(1, 3*size), Len: size, Stride: size + 1, Count: 2})
	p, err := New(Choice{List: l, Index: []int{1, 0}}, Choice{List: l, All: true})
	if err != nil {
		t.Fatal(err)
	}
	var b Batch
	p.Fill(&b, size-10, size+20, nil)
	if want := []wire.Extent{{Offset: 2*size + 1 - 10, Len: 10}, {Offset: 0, Len: 20}}; !slices.Equal(b.Local, want) {
		t.Fatalf("got %v, want %v", b.Local, want)
	}
}

func TestBlameFindsTheBlockThatHoldsAnOffset(t *testing.T) {
	all := Choice{List: list(t, Span{}, Span{Key: key(1, 1000), Offset: 5, Len: 10, Stride: 20, Count: 40}), All: true}
	p, err := New(all, all)
	if err != nil {
		t.Fatal(err)
	}
	for offset, want := range map[int64]int64{5: 1, 14: 1, 25: 2, 74: 4, 794: 40} {
		if at, _ := errors.AsType[*fault.AtBlock](p.Blame(fault.Unmapped(fault.Remote, 0, offset))); at.Block != want {
			t.Errorf("offset %d: block %d, want %d", offset, at.Block, want)
		}
	}
}
