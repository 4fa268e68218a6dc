package file

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/ferry/ferry"
)

type store struct{ path string }

// Begin tries the file, so that what is already wrong moves no byte, and closes it again: a
// transfer begins all of its stores before it moves the first.
func (s store) Begin(_ context.Context, access ferry.Access) (ferry.StoreRun, error) {
	f, info, err := open(s.path, access.Op)
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, classify(err)
	}
	if access.Op == ferry.Read && access.End > info.Size() {
		return nil, fmt.Errorf("%w: the read ends at offset %d, and %s has %d bytes",
			ferry.ErrOutOfRange, access.End, s.path, info.Size())
	}
	return &run{path: s.path, op: access.Op, begun: info, left: access.Bytes}, nil
}

func open(path string, op ferry.Op) (*os.File, fs.FileInfo, error) {
	flag := os.O_RDONLY
	if op == ferry.Write {
		flag = os.O_WRONLY
	}
	// O_NONBLOCK, lest a named pipe that took the file's place block for ever.
	f, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, classify(err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(path)
	}
	if err != nil {
		f.Close()
		return nil, nil, classify(err)
	}
	return f, info, nil
}

// A run holds a descriptor from its first Move until its last byte has moved. Only Moves that have
// finished count against left, so none is using the descriptor when left reaches zero.
type run struct {
	path  string
	op    ferry.Op
	begun fs.FileInfo

	mu   sync.Mutex
	file *os.File
	left int64
}

func (r *run) Move(ctx context.Context, pieces []ferry.Piece) error {
	f, err := r.acquire()
	if err != nil {
		return err
	}
	var moved int64
	for offset, buffers := range neighbours(pieces) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := moveVector(f, r.op, buffers, offset); err != nil {
			return classify(err)
		}
		for _, buffer := range buffers {
			moved += int64(len(buffer))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left -= moved; r.left == 0 {
		return r.release()
	}
	return nil
}

func (r *run) acquire() (*os.File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		return r.file, nil
	}
	f, info, err := open(r.path, r.op)
	if err != nil {
		return nil, err
	}
	if !os.SameFile(info, r.begun) {
		f.Close()
		return nil, fmt.Errorf("%w: %s was replaced during the transfer", ferry.ErrStale, r.path)
	}
	r.file = f
	return f, nil
}

// release reports the error of Close, which is where a network file system reports a failed write.
func (r *run) release() error {
	f := r.file
	if f == nil {
		return nil
	}
	r.file = nil
	return classify(f.Close())
}

func (r *run) Commit(context.Context) error { return r.release() }

func (r *run) Abort() { _ = r.release() }
