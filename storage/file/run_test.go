package file

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func begin(t *testing.T, op ferry.Op, content string) (*run, string) {
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o644))
	size := int64(len(content))
	begun, err := store{path}.Begin(t.Context(), ferry.Access{Op: op, Bytes: size, End: size})
	testkit.Must(t, err)
	t.Cleanup(begun.Abort)
	return begun.(*run), path
}

func piece(offset int64, length int) ferry.Piece {
	return ferry.Piece{Offset: offset, Data: make([]byte, length)}
}

func TestADescriptorIsHeldOnlyWhileBytesMove(t *testing.T) {
	testkit.CheckLeaks(t)
	r, _ := begin(t, ferry.Read, "ab")
	for offset, want := range []bool{false, true, false} {
		if held := r.file != nil; held != want {
			t.Errorf("after %d bytes, held is %v", offset, held)
		}
		if offset < 2 {
			testkit.Must(t, r.Move(t.Context(), []ferry.Piece{piece(int64(offset), 1)}))
		}
	}
}

func TestAShortReadFails(t *testing.T) {
	for _, pieces := range [][]ferry.Piece{{piece(0, 6)}, {piece(0, 2), piece(2, 2), piece(4, 2)}} {
		r, path := begin(t, ferry.Read, "abcdef")
		testkit.Must(t, os.Truncate(path, 3))
		err := r.Move(t.Context(), pieces)
		testkit.Want(t, err, ferry.ErrOutOfRange)
		testkit.Want(t, err, io.ErrUnexpectedEOF)
	}
}

func TestAFileThatWasReplacedSinceBeginFails(t *testing.T) {
	r, path := begin(t, ferry.Write, "old")
	testkit.Must(t, os.WriteFile(path+".new", []byte("new"), 0o644))
	testkit.Must(t, os.Rename(path+".new", path))
	testkit.Want(t, r.Move(t.Context(), []ferry.Piece{piece(0, 3)}), ferry.ErrStale)
}

func TestNeighboursShareACall(t *testing.T) {
	pieces := []ferry.Piece{piece(10, 5), piece(99, 0), piece(15, 1), piece(0, 10)}
	for i := range int64(maxVector + 1) {
		pieces = append(pieces, piece(100+i, 1))
	}
	var got string
	for offset, buffers := range neighbours(pieces) {
		got += fmt.Sprintf("%d at %d, ", len(buffers), offset)
	}
	if want := "2 at 10, 1 at 0, 1024 at 100, 1 at 1124, "; got != want {
		t.Errorf("got %s want %s", got, want)
	}
}

func TestBothPathsMoveTheSameBytes(t *testing.T) {
	for name, move := range map[string]func(*os.File, ferry.Op, [][]byte, int64) error{"portable": moveEach, "vectored": moveVector} {
		f, err := os.Create(filepath.Join(t.TempDir(), name))
		testkit.Must(t, err)
		defer f.Close()
		testkit.Must(t, move(f, ferry.Write, [][]byte{[]byte("ab"), []byte("c"), []byte("def")}, 1))
		got := make([]byte, 7)
		testkit.Must(t, move(f, ferry.Read, [][]byte{got[:4], got[4:]}, 0))
		if string(got) != "\x00abcdef" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
