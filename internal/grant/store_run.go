package grant

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/stage"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/wire"
)

// storeRun is one run of a peer on this agent's stores. It commits only if its context is alive,
// and any failure ends that.
type storeRun struct {
	op     wire.Op
	ctx    context.Context
	cancel context.CancelCauseFunc
	end    func() error
	bytes  atomic.Int64

	// mu is held for reading while a store moves, and for writing while stores open or end.
	mu      sync.RWMutex
	ended   bool
	places  map[wire.Handle]int
	handles []wire.Handle
	ends    []int64
	stores  stage.Runs
	holds   []*hold.Hold
}

func newStoreRun(ctx context.Context, op wire.Op, witness Witness) *storeRun {
	r := &storeRun{op: op, places: map[wire.Handle]int{}}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	began := time.Now()
	r.end = sync.OnceValue(func() error {
		err := r.finish()
		if err != nil {
			witness.Failed(op, err)
		} else {
			witness.Staged(op, r.bytes.Load(), time.Since(began))
		}
		return err
	})
	return r
}

// Revoked implements hold.User. It doesn't wait for the initiator, which may be stopped.
func (r *storeRun) Revoked(h *hold.Hold, _ error) bool {
	r.cancel(wire.Blame(wire.Handle(h.Tag), fault.Anywhere, errRevoked))
	go func() { _ = r.end() }()
	return false
}

// failed ends the run for err, unless something else came first. It returns the first cause.
func (r *storeRun) failed(err error) error {
	if err == nil {
		return nil
	}
	r.cancel(err)
	return context.Cause(r.ctx)
}

func (r *storeRun) open(regions []*region.Region, o wire.Opening) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var stores []*region.Region
	var uses []wire.Use
	var handles []wire.Handle
	for i, use := range o.Uses {
		if _, open := r.places[use.Handle]; regions[i].Store == nil || open {
			continue
		}
		if err := r.hold(regions[i], use.Handle); err != nil {
			return r.failed(wire.Blame(use.Handle, fault.Anywhere, err))
		}
		stores, uses, handles = append(stores, regions[i]), append(uses, use), append(handles, use.Handle)
	}
	runs, err := stage.Begin(r.ctx, fault.Remote, stores, func(i int) region.Access {
		return region.Access{Op: r.op, Bytes: uses[i].Bytes, End: uses[i].End, Sole: o.Sole}
	})
	for i, run := range runs {
		if run != nil {
			r.places[handles[i]] = len(r.stores)
			r.stores, r.handles, r.ends = append(r.stores, run), append(r.handles, handles[i]), append(r.ends, uses[i].End)
		}
	}
	return r.failed(lane.Blame(err, handles))
}

func (r *storeRun) hold(reg *region.Region, handle wire.Handle) error {
	if r.ended {
		return errRunEnded
	}
	h := &hold.Hold{Tag: int(handle)}
	if reg.Holds.Acquire(h, r) != nil {
		return errRevoked
	}
	r.holds = append(r.holds, h)
	return nil
}

func (r *storeRun) move(handles []wire.Handle, extents []wire.Extent, buffer []byte) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.ended {
		return context.Cause(r.ctx)
	}
	stores := make(stage.Runs, len(handles))
	for _, x := range extents {
		place, open := r.places[handles[x.Region]]
		if !open {
			return r.failed(wire.Malformed("the run has not opened that store"))
		}
		if outside(x, r.ends[place]) {
			return r.failed(lane.Blame(outOfRange(x, r.ends[place]), handles))
		}
		stores[x.Region] = r.stores[place]
	}
	return r.failed(lane.Blame(stores.Move(r.ctx, fault.Remote, extents, stage.Packed(buffer, extents)), handles))
}

func (r *storeRun) finish() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	err := r.failed(lane.Blame(r.stores.End(r.ctx, fault.Remote, context.Cause(r.ctx)), r.handles))
	r.cancel(cmp.Or(err, errRunEnded))
	for _, h := range r.holds {
		h.Release()
	}
	return err
}
