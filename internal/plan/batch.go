package plan

import (
	"slices"
	"sort"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// Batch is a bounded piece of a plan. Local[i] and Remote[i] have the same length, never 0.
type Batch struct {
	Local, Remote []wire.Extent
	Bytes         int64
}

// Filter keeps the blocks whose remote regions it marks. nil keeps all.
type Filter []bool

// seek returns the block that holds a byte of the stream, and how far into it that lies.
func (p *Plan) seek(position int64) (block, skip int64) {
	if p.uniform > 0 {
		return position / p.uniform, position % p.uniform
	}
	m := p.marks[sort.Search(len(p.marks), func(i int) bool { return p.marks[i].position > position })-1]
	block, skip = m.block, position-m.position
	if m.length > 0 {
		return block + skip/m.length, skip % m.length
	}
	for {
		length := p.sides[fault.Local].length(block)
		if skip < length {
			return block, skip
		}
		block, skip = block+1, skip-length
	}
}

// start returns where in the stream a block starts.
func (p *Plan) start(block int64) int64 {
	if p.uniform > 0 {
		return block * p.uniform
	}
	m := p.marks[sort.Search(len(p.marks), func(i int) bool { return p.marks[i].block > block })-1]
	if m.length > 0 {
		return m.position + (block-m.block)*m.length
	}
	for ; m.block < block; m.block++ {
		m.position += p.sides[fault.Local].length(m.block)
	}
	return m.position
}

// Cut returns the end of the largest batch that starts at from, which must be less than Bytes.
// maxBytes must fit an extent's length.
func (p *Plan) Cut(from, maxBytes int64, maxBlocks int) int64 {
	to := min(from+maxBytes, p.Bytes)
	if block, _ := p.seek(from); block+int64(maxBlocks) < p.Blocks {
		return min(to, p.start(block+int64(maxBlocks)))
	}
	return to
}

// Fill makes b the batch between two cuts, reusing its slices. It merges blocks that are
// neighbours on both sides.
func (p *Plan) Fill(b *Batch, from, to int64, filter Filter) {
	first, skip := p.seek(from)
	last, lastByte := p.seek(to - 1)
	n, lastLen := int(last-first+1), uint32(min(lastByte+1, to-from))
	b.Local, b.Remote = slices.Grow(b.Local[:0], n)[:n], slices.Grow(b.Remote[:0], n)[:n]
	p.sides[fault.Local].fill(b.Local, first, skip)
	p.sides[fault.Remote].fill(b.Remote, first, skip)
	b.Local[n-1].Len, b.Remote[n-1].Len = lastLen, lastLen
	b.compact(filter)
}

// Fill makes part the batch's bytes between two positions, reusing its slices.
func (b *Batch) Fill(part *Batch, from, to int64) {
	part.Reset()
	for i, at := 0, int64(0); at < to; i, at = i+1, at+int64(b.Local[i].Len) {
		if skip := max(from-at, 0); skip < int64(b.Local[i].Len) {
			part.Add(b.Local[i], b.Remote[i], skip, min(int64(b.Local[i].Len), to-at)-skip)
		}
	}
}

// Reset empties the batch, and keeps its slices.
func (b *Batch) Reset() { b.Local, b.Remote, b.Bytes = b.Local[:0], b.Remote[:0], 0 }

// Add appends a range of a pair of extents, as part of the last pair if it follows that on both sides.
func (b *Batch) Add(local, remote wire.Extent, skip, length int64) {
	local.Offset, remote.Offset = local.Offset+skip, remote.Offset+skip
	local.Len, remote.Len, b.Bytes = uint32(length), uint32(length), b.Bytes+length
	if last := len(b.Local) - 1; last >= 0 && follows(b.Local[last], local) && follows(b.Remote[last], remote) {
		b.Local[last].Len += local.Len
		b.Remote[last].Len += local.Len
	} else {
		b.Local, b.Remote = append(b.Local, local), append(b.Remote, remote)
	}
}

func (b *Batch) compact(filter Filter) {
	local, remote := b.Local, b.Remote[:len(b.Local)]
	kept, bytes := 0, int64(0)
	for i, l := range local {
		r := remote[i]
		if l.Len == 0 || filter != nil && !filter[r.Region] {
			continue
		}
		bytes += int64(l.Len)
		if kept > 0 && follows(local[kept-1], l) && follows(remote[kept-1], r) {
			local[kept-1].Len += l.Len
			remote[kept-1].Len += l.Len
			continue
		}
		if kept != i {
			local[kept], remote[kept] = l, r
		}
		kept++
	}
	b.Local, b.Remote, b.Bytes = local[:kept], remote[:kept], bytes
}

func follows(before, after wire.Extent) bool {
	return before.Offset+int64(before.Len) == after.Offset && before.Region == after.Region
}
