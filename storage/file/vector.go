package file

import (
	"io"
	"iter"
	"slices"

	"github.com/ferry/ferry"
)

// maxVector is Linux's IOV_MAX.
const maxVector = 1024

// A vector is a range of a file, and the buffers that hold it, none of them empty.
type vector struct {
	offset, bytes int64
	buffers       [][]byte
}

func single(offset int64, buffer []byte) vector {
	return vector{offset, int64(len(buffer)), [][]byte{buffer}}
}

func (v vector) end() int64 { return v.offset + v.bytes }

// neighbours merges pieces that follow each other in the file. With class, only pieces for which
// it says the same are merged.
func neighbours(pieces []ferry.Piece, class func(ferry.Piece) bool) iter.Seq[vector] {
	return func(yield func(vector) bool) {
		v := vector{buffers: make([][]byte, 0, len(pieces))}
		var current bool
		for _, piece := range pieces {
			if len(piece.Data) == 0 {
				continue
			}
			next := class != nil && class(piece)
			if v.bytes > 0 && (piece.Offset != v.end() || len(v.buffers) == maxVector || next != current) {
				if !yield(v) {
					return
				}
				v = vector{buffers: v.buffers[len(v.buffers):]}
			}
			if v.bytes == 0 {
				v.offset, current = piece.Offset, next
			}
			v.buffers = append(v.buffers, piece.Data)
			v.bytes += int64(len(piece.Data))
		}
		if v.bytes > 0 {
			yield(v)
		}
	}
}

// cut splits the vector at an offset of the file, or at its own nearer end.
func (v vector) cut(offset int64) (before, after vector) {
	if offset <= v.offset {
		return vector{offset: v.offset}, v
	}
	if offset >= v.end() {
		return v, vector{offset: v.end()}
	}
	i, within := 0, offset-v.offset
	for ; within >= int64(len(v.buffers[i])); i++ {
		within -= int64(len(v.buffers[i]))
	}
	before = vector{v.offset, offset - v.offset, v.buffers[:i:i]}
	after = vector{offset, v.end() - offset, v.buffers[i:]}
	if within > 0 {
		before.buffers = append(before.buffers, v.buffers[i][:within])
		after.buffers = slices.Clone(after.buffers)
		after.buffers[0] = v.buffers[i][within:]
	}
	return before, after
}

// moveAtLeast goes on after a short call, until it has moved enough or meets the cause: the file's
// end, or a full disk.
func (v vector) moveAtLeast(d descriptor, op ferry.Op, bytes int64) error {
	for enough := v.offset + bytes; v.offset < enough; {
		moved, err := moveSome(d, op, v)
		switch {
		case err != nil:
			return err
		case moved == 0 && op == ferry.Read:
			return io.ErrUnexpectedEOF
		case moved == 0:
			return io.ErrShortWrite
		}
		_, v = v.cut(v.offset + int64(moved))
	}
	return nil
}
