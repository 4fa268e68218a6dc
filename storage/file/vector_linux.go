package file

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
)

// moveVector tries one system call for all of the buffers. Whatever that leaves undone goes the
// portable way, which finishes it or meets the cause: the file's end, or a full disk.
func moveVector(f *os.File, op ferry.Op, buffers [][]byte, offset int64) error {
	if len(buffers) == 1 {
		return moveEach(f, op, buffers, offset)
	}
	move := unix.Preadv
	if op == ferry.Write {
		move = unix.Pwritev
	}
	moved, err := move(int(f.Fd()), buffers, offset)
	if err == unix.EINTR { //nolint:errorlint // a bare errno
		moved = 0
	} else if err != nil {
		return &os.PathError{Op: op.String(), Path: f.Name(), Err: err}
	}
	for _, buffer := range buffers {
		if moved < len(buffer) {
			if err := moveEach(f, op, [][]byte{buffer[moved:]}, offset+int64(moved)); err != nil {
				return err
			}
		}
		moved = max(0, moved-len(buffer))
		offset += int64(len(buffer))
	}
	return nil
}
