package file

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ferry/ferry"
)

// A run of a sole store has its file open from Begin to its end. Any other has it open only while a
// Move is under way, so a transfer holds no more files than its depth, in whatever order it visits them.
type run struct {
	store  *store
	access ferry.Access
	file   identity

	// mu is held while the handle opens or finishes, so Moves that wait for one sync share the next.
	mu     sync.Mutex
	handle *handle
	moves  int
}

func (r *run) Move(ctx context.Context, pieces []ferry.Piece) (err error) {
	h, err := r.enter()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, r.leave(ctx)) }()
	return h.move(ctx, pieces)
}

func (r *run) enter() (*handle, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handle == nil {
		h, err := r.store.openHandle(r.access.Op)
		if err != nil {
			return nil, err
		}
		if !h.is(r.file) {
			return nil, errors.Join(replaced(r.store.name()), h.close())
		}
		r.use(h)
	}
	r.moves++
	return r.handle, nil
}

// use gives a direct file the whole depth if the transfer can have few others open beside it.
func (r *run) use(h *handle) {
	if r.handle = h; r.store.direct && (r.access.Sole || r.access.Bytes >= int64(r.store.depth)*batchBytes) {
		h.flight = &flight{turns: make(chan struct{}, r.store.depth)}
	}
}

func (r *run) leave(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.moves--; r.moves > 0 || r.access.Sole {
		return nil
	}
	return r.finish(ctx)
}

func (r *run) finish(ctx context.Context) error {
	h := r.handle
	if h == nil {
		return nil
	}
	r.handle = nil
	return h.finish(ctx)
}

func (r *run) Commit(ctx context.Context) error {
	if err := r.finish(ctx); err != nil || r.access.Op == ferry.Read {
		return err
	}
	// Bytes written to a file that has lost its name are bytes that no later READ would see.
	if err := r.checkName(); err != nil || !r.store.nameUnsynced.Load() {
		return err
	}
	return await(ctx, r.store.syncName)
}

func (r *run) checkName() error {
	if err := r.store.holds(r.file.info); err != nil || r.access.Sole {
		return err
	}
	// The file has been closed for a while, so another may have its inode's number.
	h, err := r.store.openHandle(r.access.Op)
	if err != nil {
		return err
	}
	if !h.is(r.file) {
		err = replaced(r.store.name())
	}
	return cmp.Or(err, h.close())
}

func (r *run) Abort() {
	if r.handle != nil {
		_ = r.handle.close()
		r.handle = nil
	}
}
