package plan

import "github.com/ferry/ferry/internal/fault"

// mark says where in the stream a block starts. Up to the next mark, blocks either have one
// length, or are few enough to walk.
type mark struct {
	block, position int64
	// length is that of every block up to the next mark, or -1.
	length int64
}

const blocksPerMark = 64

// pair checks that the lengths match, and indexes the stream.
func (p *Plan) pair() error {
	local, remote := p.sides[fault.Local].list, p.sides[fault.Remote].list
	whole := p.sides[fault.Local].picks == nil && p.sides[fault.Remote].picks == nil
	mayMerge := whole && local.dense && remote.dense
	switch {
	case p.Blocks == 0:
		return nil
	case local.uniform >= 0 && local.uniform == remote.uniform && !mayMerge:
		if p.uniform = local.uniform; p.uniform > MaxBytes/p.Blocks {
			return tooManyBytes()
		}
		p.Bytes = p.uniform * p.Blocks
		return nil
	case whole:
		return p.pairRuns(local, remote)
	}
	return p.pairBlocks()
}

func mismatch(block, local, remote int64) error {
	return &fault.AtBlock{Block: block, Err: fault.New(fault.ErrInvalid,
		"the local block has %d bytes and the remote one %d", local, remote)}
}

// pairRuns cuts two whole lists into runs that match, drops the empty ones, and makes one block of
// a run that is contiguous on both sides.
func (p *Plan) pairRuns(local, remote *List) error {
	merged := [2]*List{{keys: local.keys}, {keys: remote.keys}}
	rest := [2][]run{local.runs, remote.runs}
	for block := uint32(0); block < local.blocks; {
		pair := [2]run{rest[0][0], rest[1][0]}
		length, end := pair[0].length, min(pair[0].end, pair[1].end)
		if length != pair[1].length {
			return mismatch(int64(block), length, pair[1].length)
		}
		count := int64(end - block)
		if pair[0].stride == length && pair[1].stride == length {
			length, count = length*count, 1
		}
		if length > 0 {
			p.marks = append(p.marks, mark{int64(merged[0].blocks), merged[0].bytes, length})
		}
		for side, r := range pair {
			if length > 0 {
				part := run{offset: r.at(block), length: length, stride: r.stride, key: r.key}
				if err := merged[side].add(part, count); err != nil {
					return err
				}
			}
			if r.end == end {
				rest[side] = rest[side][1:]
			}
		}
		block = end
	}
	for side, list := range merged {
		p.sides[side].list = list.finish()
	}
	p.Blocks, p.Bytes = int64(merged[0].blocks), merged[0].bytes
	return nil
}

// pairBlocks compares block by block. One side is a pick, so that costs no more than its indices.
func (p *Plan) pairBlocks() error {
	p.marks = make([]mark, 0, p.Blocks/blocksPerMark+1)
	for n := range p.Blocks {
		if n%blocksPerMark == 0 {
			p.marks = append(p.marks, mark{n, p.Bytes, -1})
		}
		local, remote := p.sides[fault.Local].length(n), p.sides[fault.Remote].length(n)
		if local != remote {
			return mismatch(n, local, remote)
		}
		if local > MaxBytes-p.Bytes {
			return tooManyBytes()
		}
		p.Bytes += local
	}
	return nil
}
