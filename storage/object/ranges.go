package object

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry"
)

const (
	// mostGap is the widest gap that is read and dropped, to save a request.
	mostGap = 128 << 10
	// mostRange keeps a sparse READ from becoming one long request.
	mostRange = 8 << 20
)

// A byteRange is the pieces that one request fills. They ascend, and don't overlap.
type byteRange []ferry.Piece

func endOf(p ferry.Piece) int64 { return p.Offset + int64(len(p.Data)) }

func (r byteRange) start() int64 { return r[0].Offset }
func (r byteRange) end() int64   { return endOf(r[len(r)-1]) }

func rangesOf(pieces []ferry.Piece) []byteRange {
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(p ferry.Piece) bool { return len(p.Data) == 0 })
	slices.SortFunc(pieces, func(a, b ferry.Piece) int { return cmp.Compare(a.Offset, b.Offset) })
	var ranges []byteRange
	for len(pieces) > 0 {
		n := 1
		for ; n < len(pieces); n++ {
			gap := pieces[n].Offset - endOf(pieces[n-1])
			if gap < 0 || gap > mostGap || endOf(pieces[n])-pieces[0].Offset > mostRange {
				break
			}
		}
		ranges, pieces = append(ranges, pieces[:n]), pieces[n:]
	}
	return ranges
}
