package file

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/memcopy"
)

// ringFrom is the fewest calls of a Move that are worth a ring. Fewer are large, and threads move
// those as fast.
const ringFrom = 4

// A flight keeps a handle's direct calls at the store's depth, however few Moves bring them.
type flight struct {
	// turns has an element for each thread that is making calls.
	turns chan struct{}

	tryRing sync.Once
	// ring is nil until it is needed, and where io_uring is refused.
	ring *ring
}

// CheckIOUring says why direct I/O can't use io_uring in this process, or nil if it can. Without it
// every call in flight takes a thread, and small blocks move more slowly.
func CheckIOUring() error {
	r, err := startRing(ferry.Read, 1)
	if err != nil {
		return &ferry.Error{Op: "try io_uring", Block: -1, Err: err}
	}
	r.stop()
	return nil
}

func (h *handle) moveDirect(ctx context.Context, pieces []ferry.Piece) error {
	aligned := func(piece ferry.Piece) bool { return h.isAligned(single(piece.Offset, piece.Data)) }
	vectors := slices.Collect(neighbours(pieces, aligned))
	if h.flight == nil {
		return h.callEach(ctx, vectors, new(atomic.Int64))
	}
	if len(vectors) >= ringFrom && !slices.ContainsFunc(vectors, func(v vector) bool { return !h.isAligned(v) }) && h.hasRing() {
		vectors = h.flight.ring.move(ctx, h.main, vectors)
	}
	return h.callFromThreads(ctx, vectors)
}

func (h *handle) hasRing() bool {
	h.flight.tryRing.Do(func() {
		if !h.store.noRing {
			allowWaiting(h.main)
			h.flight.ring, _ = startRing(h.op, h.store.depth)
		}
	})
	return h.flight.ring != nil
}

// callFromThreads waits for one turn, and takes as many more as are free.
func (h *handle) callFromThreads(ctx context.Context, vectors []vector) error {
	if len(vectors) == 0 {
		return nil
	}
	var next atomic.Int64
	var others sync.WaitGroup
	turns := h.flight.turns
	errs := make([]error, min(len(vectors), cap(turns)))
	work := func(i int) {
		defer func() { <-turns }()
		if memcopy.Faults(func() { errs[i] = h.callEach(ctx, vectors, &next) }) {
			errs[i] = failure(h.op.String(), h.store.name(), syscall.EFAULT)
		}
	}
	turns <- struct{}{}
	for i := 1; i < len(errs); i++ {
		select {
		case turns <- struct{}{}:
			others.Go(func() { work(i) })
		default:
		}
	}
	work(0)
	others.Wait()
	return cmp.Or(errs...)
}

// callEach moves the vectors from next on. After a failure it leaves none for others.
func (h *handle) callEach(ctx context.Context, vectors []vector, next *atomic.Int64) error {
	for i := next.Add(1) - 1; i < int64(len(vectors)); i = next.Add(1) - 1 {
		if err := h.callDirect(ctx, vectors[i]); err != nil {
			next.Store(int64(len(vectors)))
			return err
		}
	}
	return nil
}

func (f *flight) end() {
	if f != nil && f.ring != nil {
		f.ring.stop()
	}
}
