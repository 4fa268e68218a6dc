package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/ferry/ferry"
)

// identity tells a file from one that took its place, and perhaps its inode's number too.
type identity struct {
	info  fs.FileInfo
	birth birth
}

// birth has zeros for what the file system doesn't tell.
type birth struct{ nanoseconds, generation int64 }

func (id identity) is(other identity) bool {
	return os.SameFile(id.info, other.info) && id.birth == other.birth
}

// A handle is a store's file, open for one operation.
type handle struct {
	identity
	store *store
	op    ferry.Op
	main  descriptor
	size  int64
	align alignment
	// flight is nil unless the handle is direct and has the run's depth to itself.
	flight *flight

	// mu guards cached, through which a direct WRITE sends its partial pages, and their range.
	mu                   sync.Mutex
	cached               descriptor
	cachedFrom, cachedTo int64
}

func (s *store) openHandle(op ferry.Op) (*handle, error) {
	main, err := s.open(op, s.direct)
	if err != nil {
		return nil, err
	}
	h := &handle{store: s, op: op, main: main}
	if err := h.examine(); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *handle) examine() (err error) {
	name := h.store.name()
	if h.info, err = h.main.Stat(); err != nil {
		return failure("stat", name, err)
	}
	if h.size, err = sizeOf(h.main.File, h.info, name); err != nil {
		return err
	}
	h.birth, h.align = traitsOf(h.main.File)
	if h.store.direct && h.align.sector == 0 {
		return noDirect(name)
	}
	return nil
}

func (h *handle) move(ctx context.Context, pieces []ferry.Piece) error {
	if h.store.direct {
		return h.moveDirect(ctx, pieces)
	}
	for v := range neighbours(pieces, nil) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := h.moveAll(h.main, v); err != nil {
			return err
		}
	}
	return nil
}

func (h *handle) moveAll(d descriptor, v vector) error {
	return failure(h.op.String(), h.store.name(), v.moveAtLeast(d, h.op, v.bytes))
}

// finish closes the handle, once what it has written has gone as far as the options ask.
func (h *handle) finish(ctx context.Context) error {
	durable := h.op == ferry.Write && h.store.durable
	if !durable && h.cached.File == nil {
		return h.close()
	}
	return await(ctx, func() (err error) {
		if h.cached.File != nil {
			err = failure("write", h.store.name(), evict(h.cached.File, h.cachedFrom, h.cachedTo))
		}
		if err == nil && durable {
			err = failure("sync", h.store.name(), syncData(h.main.File))
		}
		return cmp.Or(err, h.close())
	})
}

// close reports its error, since that is where a network file system tells of a failed write.
func (h *handle) close() error {
	h.flight.end()
	return failure("close", h.store.name(), cmp.Or(h.cached.release(), h.main.release()))
}

// await returns when work or ctx ends. It is for calls that may take long, can't be interrupted,
// and touch no memory of the caller's.
func await(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
