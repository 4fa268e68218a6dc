package plan

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// Choice is a caller's unchecked selection from a list.
type Choice struct {
	List *List
	All  bool
	// At most one of the two is set.
	Index   []int
	Index32 []int32
}

func (c Choice) count() int64 {
	if c.All {
		return int64(c.List.blocks)
	}
	return int64(len(c.Index) + len(c.Index32))
}

// selection is one side of a plan: a sequence of blocks, and the regions that they use.
type selection struct {
	list *List
	// picks are block numbers in the list. nil means all of them.
	picks []uint32
	// keys are those in use, and regions maps the list's indices of keys to theirs. nil maps each
	// to itself.
	keys    []wire.Key
	regions []uint32
}

// sparsePick is how many runs a list must have for each pick before a list of the picked blocks
// alone is cheaper than tables the size of the whole one.
const sparsePick = 32

func newSelection(c Choice, side fault.Side) (selection, error) {
	l := c.List
	if c.All {
		return selection{list: l, keys: l.keys}, nil
	}
	if c.count() > MaxPicks {
		return selection{}, fault.New(fault.ErrLimit, "%d %s picks, and a transfer takes at most %d", c.count(), side, MaxPicks)
	}
	picks := make([]uint32, c.count())
	if err := cmp.Or(narrow(picks, c.Index, side, l.blocks), narrow(picks, c.Index32, side, l.blocks)); err != nil {
		return selection{}, err
	}
	if len(l.runs) > sparsePick*len(picks) {
		picked, err := NewList(len(picks), func(i int) Span { return l.block(picks[i]) })
		if err != nil {
			return selection{}, err
		}
		return selection{list: picked, keys: picked.keys}, nil
	}
	s := selection{list: l, picks: picks}
	s.findKeys()
	return s, nil
}

// narrow copies an index, whose numbers must be below limit.
func narrow[T int | int32](picks []uint32, index []T, side fault.Side, limit uint32) error {
	picks = picks[:len(index)]
	for i, block := range index {
		if uint64(block) >= uint64(limit) {
			return &fault.AtBlock{Block: int64(i), Err: fault.New(fault.ErrOutOfRange,
				"%s index %d is not in a list of %d blocks", side, block, limit)}
		}
		picks[i] = uint32(block)
	}
	return nil
}

func (l *List) block(number uint32) Span {
	r := &l.runs[l.find(number)]
	if r.length == 0 {
		return Span{}
	}
	return Span{Key: l.keys[r.key], Offset: r.at(number), Len: r.length}
}

// findKeys keeps only the keys that the picks use: a list stays good when one of its other regions
// has been closed.
func (s *selection) findKeys() {
	l := s.list
	picked := make([]bool, len(l.runs))
	for some := range slices.Chunk(s.picks, 1024+len(picked)) {
		l.markRuns(picked, some)
		if !slices.Contains(picked, false) {
			break
		}
	}
	used, missing := make([]bool, len(l.keys)), len(l.keys)
	for i, r := range l.runs {
		if picked[i] && r.length > 0 && !used[r.key] {
			used[r.key] = true
			missing--
		}
	}
	if missing == 0 {
		s.keys = l.keys
		return
	}
	s.regions = make([]uint32, len(l.keys))
	for i, key := range l.keys {
		if used[i] {
			s.regions[i] = uint32(len(s.keys))
			s.keys = append(s.keys, key)
		}
	}
}

func (l *List) markRuns(picked []bool, blocks []uint32) {
	var first, count uint32 // of the latest run: picks often come region by region
	for _, block := range blocks {
		if block-first >= count {
			i := l.find(block)
			picked[i], first, count = true, l.runs[i].first, l.runs[i].end-l.runs[i].first
		}
	}
}

func (s *selection) region(r *run) uint32 {
	if s.regions == nil {
		return r.key
	}
	return s.regions[r.key]
}

// locate returns the run of the selection's nth block, and that block's number in the list.
func (s *selection) locate(n int64) (*run, uint32) {
	block := uint32(n)
	if s.picks != nil {
		block = s.picks[n]
	}
	return &s.list.runs[s.list.find(block)], block
}

func (s *selection) length(n int64) int64 {
	r, _ := s.locate(n)
	return r.length
}

// each visits the selection's non-empty blocks as runs, which it numbers through the selection,
// until visit returns false.
func (s *selection) each(visit func(region uint32, r run) bool) {
	if s.picks == nil {
		for _, r := range s.list.runs {
			if r.length > 0 && !visit(r.key, r) {
				return
			}
		}
		return
	}
	for n := range s.picks {
		r, block := s.locate(int64(n))
		one := run{offset: r.at(block), length: r.length, first: uint32(n), end: uint32(n) + 1}
		if r.length > 0 && !visit(s.region(r), one) {
			return
		}
	}
}

// blockAt returns the first block that holds an offset of a region, or -1.
func (s *selection) blockAt(region uint32, offset int64) int64 {
	found := int64(-1)
	s.each(func(in uint32, r run) bool {
		if in != region {
			return true
		}
		n := int64(0)
		if past := offset - r.offset - r.length; past >= 0 && r.stride > 0 {
			n = min(past/r.stride+1, r.count()-1)
		}
		if start := r.offset + n*r.stride; offset == fault.Anywhere || start <= offset && offset < start+r.length {
			found = int64(r.first) + n
		}
		return found < 0
	})
	return found
}

// fill writes the extents of len(out) blocks from the nth on. The first loses skip bytes. Only the
// first and the last can be longer than a chunk, and the caller trims those.
func (s *selection) fill(out []wire.Extent, n, skip int64) {
	l := s.list
	switch {
	case s.picks == nil:
		block := uint32(n)
		r := l.runs[l.find(block):]
		for i := range out {
			if block == r[0].end {
				r = r[1:]
			}
			out[i] = wire.Extent{Offset: r[0].at(block), Len: uint32(r[0].length), Region: r[0].key}
			block++
		}
	case len(l.runs) == 1:
		r := l.runs[0]
		for i, block := range s.picks[n:][:len(out)] {
			out[i] = wire.Extent{Offset: r.offset + int64(block)*r.stride, Len: uint32(r.length)}
		}
	default:
		for i, block := range s.picks[n:][:len(out)] {
			r := &l.runs[l.find(block)]
			out[i] = wire.Extent{Offset: r.at(block), Len: uint32(r.length), Region: s.region(r)}
		}
	}
	out[0].Offset += skip
	out[0].Len -= uint32(skip)
}
