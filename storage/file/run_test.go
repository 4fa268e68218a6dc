package file

import (
	"io"
	"os"
	"path/filepath"
	"slices"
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

func TestAFileThatIsReplacedDuringARunFailsIt(t *testing.T) {
	replace := func(path string) {
		testkit.Must(t, os.WriteFile(path+".new", []byte("ghijkl"), 0o644))
		testkit.Must(t, os.Rename(path+".new", path))
	}
	among, path := begin(t, ferry.Read, false, "abcdef")
	testkit.Must(t, among.Move(t.Context(), []ferry.Piece{piece(0, 3)}))
	replace(path)
	testkit.Want(t, among.Move(t.Context(), []ferry.Piece{piece(3, 3)}), ferry.ErrStale)

	sole, path := begin(t, ferry.Write, true, "abcdef")
	replace(path)
	testkit.Must(t, sole.Move(t.Context(), []ferry.Piece{piece(0, 6)}))
	testkit.Want(t, sole.Commit(t.Context()), ferry.ErrStale)
}

func TestNeighboursShareACall(t *testing.T) {
	pieces := []ferry.Piece{piece(0, 2), piece(2, 0), piece(2, 3), piece(6, 1)}
	for i := range maxVector + 1 {
		pieces = append(pieces, piece(int64(10+i), 1))
	}
	var got [][3]int64
	for v := range neighbours(pieces, nil) {
		got = append(got, [3]int64{v.offset, v.bytes, int64(len(v.buffers))})
	}
	if want := [][3]int64{{0, 5, 2}, {6, 1, 1}, {10, maxVector, maxVector}, {10 + maxVector, 1, 1}}; !slices.Equal(got, want) {
		t.Errorf("got calls (offset, bytes, buffers) %v, want %v", got, want)
	}
}
