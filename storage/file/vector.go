package file

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/ferry/ferry"
)

// maxVector is Linux's IOV_MAX.
const maxVector = 1024

// neighbours groups pieces that follow each other in the file. It yields each group's offset and
// buffers, none of them empty, in a slice that it reuses.
func neighbours(pieces []ferry.Piece) iter.Seq2[int64, [][]byte] {
	return func(yield func(int64, [][]byte) bool) {
		var buffers [][]byte
		var start, end int64
		for _, piece := range pieces {
			if len(piece.Data) == 0 {
				continue
			}
			if len(buffers) > 0 && (piece.Offset != end || len(buffers) == maxVector) {
				if !yield(start, buffers) {
					return
				}
				buffers = buffers[:0]
			}
			if len(buffers) == 0 {
				start = piece.Offset
			}
			buffers = append(buffers, piece.Data)
			end = piece.Offset + int64(len(piece.Data))
		}
		if len(buffers) > 0 {
			yield(start, buffers)
		}
	}
}

// moveEach is the portable path: one system call for each buffer.
func moveEach(f *os.File, op ferry.Op, buffers [][]byte, offset int64) error {
	move := f.ReadAt
	if op == ferry.Write {
		move = f.WriteAt
	}
	for _, buffer := range buffers {
		if _, err := move(buffer, offset); errors.Is(err, io.EOF) {
			return &fs.PathError{Op: "read", Path: f.Name(), Err: io.ErrUnexpectedEOF}
		} else if err != nil {
			return err
		}
		offset += int64(len(buffer))
	}
	return nil
}
