package file

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// Plain calls redo what the ring leaves, so only this test can tell that it moves anything.
func TestTheRingLeavesOnlyWhatItCouldNotMove(t *testing.T) {
	if err := CheckIOUring(); err != nil {
		t.Log("the plain path is all that this machine has:", err)
		if _, again := startRing(ferry.Read, 3); again == nil {
			t.Error("and yet a ring starts")
		}
		return
	}
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte("abcdefghij"), 0o644))
	d, err := openPath(path, path, ferry.Read, false)
	testkit.Must(t, err)
	defer d.Close()
	allowWaiting(d)
	r, err := startRing(ferry.Read, 3)
	testkit.Must(t, err)
	defer r.stop()
	got := bytes.Repeat([]byte("."), 12)
	left := r.move(t.Context(), d, []vector{
		single(0, got[0:1]), {2, 3, [][]byte{got[4:5], got[2:4]}}, single(9, got[9:11]), single(6, got[6:7]), single(7, got[7:8]),
	})
	if string(got) != "a.dec.gh.j.." || len(left) != 1 || left[0].offset != 9 {
		t.Errorf("read %q, and left %v", got, left)
	}
}
