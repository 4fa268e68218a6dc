package file

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func begin(t *testing.T, op ferry.Op, sole bool, content string) (*run, string) {
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o644))
	size := int64(len(content))
	begun, err := newStore(named(path), &Options{}).Begin(t.Context(), ferry.Access{Op: op, Bytes: size, End: size, Sole: sole})
	testkit.Must(t, err)
	t.Cleanup(begun.Abort)
	return begun.(*run), path
}

func piece(offset int64, length int) ferry.Piece {
	return ferry.Piece{Offset: offset, Data: make([]byte, length)}
}

func TestAShortReadFails(t *testing.T) {
	for _, pieces := range [][]ferry.Piece{{piece(0, 6)}, {piece(0, 2), piece(2, 2), piece(4, 2)}} {
		r, path := begin(t, ferry.Read, true, "abcdef")
		testkit.Must(t, os.Truncate(path, 3))
		err := r.Move(t.Context(), pieces)
		testkit.Want(t, err, ferry.ErrOutOfRange)
		testkit.Want(t, err, io.ErrUnexpectedEOF)
	}
}
