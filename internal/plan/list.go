// Package plan turns lists and picks of blocks into batches of extents, without ever expanding a
// strided run.
package plan

import (
	"math"
	"math/bits"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// The limits. Block numbers fit 32 bits, which halves what a transfer copies of its indices.
const (
	MaxSpans  = 1 << 24
	MaxBlocks = math.MaxUint32
	MaxPicks  = 1 << 28
	MaxBytes  = wire.MaxSize
)

// Span is a run of blocks as the caller gives it.
type Span struct {
	Key                        wire.Key
	Offset, Len, Stride, Count int64
}

// run is a checked span of at least one block.
type run struct {
	offset, length, stride int64
	// first and end are the numbers of its first block and of the one after its last.
	first, end uint32
	// key is an index into the list's keys. It means nothing if length is 0.
	key uint32
}

func (r *run) count() int64 { return int64(r.end - r.first) }

// at is the offset of one of the run's blocks.
func (r *run) at(block uint32) int64 { return r.offset + int64(block-r.first)*r.stride }

// List is immutable once built.
type List struct {
	runs   []run
	keys   []wire.Key
	blocks uint32
	bytes  int64
	// uniform is the length of every block, or -1 if they differ.
	uniform int64
	// dense says that some run's blocks touch each other.
	dense bool
	// Block b lies in one of the runs from buckets[b>>shift] to buckets[b>>shift+1].
	buckets []uint32
	shift   uint
}

// NewList checks n spans.
func NewList(n int, span func(int) Span) (*List, error) {
	if n > MaxSpans {
		return nil, fault.New(fault.ErrLimit, "%d spans, and a list holds at most %d", n, MaxSpans)
	}
	l := &List{runs: make([]run, 0, n)}
	var keys keyTable
	for i := range n {
		s := span(i)
		count, block, err := s.check()
		if err == nil && count > 0 {
			r := run{offset: s.Offset, length: s.Len, stride: s.Stride}
			if s.Len > 0 {
				r.key = keys.index(s.Key)
			}
			err = l.add(r, count)
		}
		if err != nil {
			return nil, &fault.AtBlock{Block: int64(l.blocks) + block, Err: inSpan(i, err)}
		}
	}
	l.keys = keys.keys
	return l.finish(), nil
}

func (l *List) add(r run, count int64) error {
	if count > int64(MaxBlocks-l.blocks) {
		return fault.New(fault.ErrLimit, "a list holds at most %d blocks", int64(MaxBlocks))
	}
	if r.length > (MaxBytes-l.bytes)/count {
		return tooManyBytes()
	}
	if len(l.runs) == 0 {
		l.uniform = r.length
	} else if l.uniform != r.length {
		l.uniform = -1
	}
	l.dense = l.dense || count > 1 && r.stride == r.length
	r.first, r.end = l.blocks, l.blocks+uint32(count)
	l.runs, l.blocks, l.bytes = append(l.runs, r), r.end, l.bytes+count*r.length
	return nil
}

func tooManyBytes() error {
	return fault.New(fault.ErrLimit, "the blocks add up to more than %d bytes", int64(MaxBytes))
}

// finish builds the buckets. Short lists get many for each run, so that few picks need a search.
func (l *List) finish() *List {
	if len(l.runs) < 2 {
		l.buckets, l.shift = make([]uint32, 2), 32
		return l
	}
	want := max(uint32(len(l.runs)), min(32*uint32(len(l.runs)), 8192))
	l.shift = uint(bits.Len32(l.blocks / want))
	l.buckets = make([]uint32, uint64(l.blocks)>>l.shift+2)
	at := 0
	for i := range l.buckets {
		for at < len(l.runs)-1 && uint64(l.runs[at].end) <= uint64(i)<<l.shift {
			at++
		}
		l.buckets[i] = uint32(at)
	}
	return l
}

// find returns the index of the run that holds a block.
func (l *List) find(block uint32) uint32 {
	bucket := uint64(block) >> (l.shift & 63)
	low, high := l.buckets[bucket], l.buckets[bucket+1]
	for low != high && l.runs[low].end <= block {
		if middle := (low + high + 1) / 2; l.runs[middle].first <= block {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low
}

// Keys returns the distinct keys of the list's non-empty blocks.
func (l *List) Keys() []wire.Key { return l.keys }

// FirstBlock returns the number of the first block in the region with that index in Keys.
func (l *List) FirstBlock(region uint32) int64 {
	return (&selection{list: l}).blockAt(region, fault.Anywhere)
}

// keyTable numbers distinct keys. A list of one key makes no map.
type keyTable struct {
	keys    []wire.Key
	indices map[wire.Key]uint32
}

func (t *keyTable) index(key wire.Key) uint32 {
	n := uint32(len(t.keys))
	if n > 0 && t.keys[n-1] == key {
		return n - 1
	}
	if n == 1 {
		t.indices = map[wire.Key]uint32{t.keys[0]: 0}
	}
	if n > 0 {
		if i, ok := t.indices[key]; ok {
			return i
		}
		t.indices[key] = n
	}
	t.keys = append(t.keys, key)
	return n
}
