package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/stage"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// stagedRun is a run with a store on either side. Its arrays are by side.
type stagedRun struct {
	*run
	binding    *binding
	footprints [2][]plan.Footprint
	// stores are those of this agent.
	stores [2]stage.Runs
	// id names the stores opened at a peer, and is 0 if there are none.
	id uint64
}

func (r *run) moveStaged(b *binding) error {
	ctx, cancel := r.interrupt.derive(r.ctx)
	defer cancel()
	s := &stagedRun{run: r, binding: b, footprints: [2][]plan.Footprint{r.plan.Footprints(fault.Local), r.plan.Footprints(fault.Remote)}}
	schedule, depth, shares := b.staging.fit(r.plan, s.footprints[b.staging.lead])
	budget := r.peer.staging
	if err := budget.Take(ctx, shares); err != nil {
		return err
	}
	// The shares go back when both this side and the peer are through with the run.
	var users atomic.Int32
	users.Store(1)
	leave := func() {
		if users.Add(-1) == 0 {
			budget.Return(shares)
		}
	}
	defer leave()

	if b.remoteStaged && r.peer.remote != nil {
		s.id = r.peer.remote.lastRun.Add(1)
		users.Add(1)
	}
	err := s.open(ctx)
	if err == nil {
		err = stage.Pipeline(ctx, schedule, depth, s.step)
	}
	// The source commits first, so that it can still spoil the destination's commit.
	for _, side := range [...]fault.Side{b.staging.source, 1 - b.staging.source} {
		if err = s.stores[side].End(ctx, side, err); side == fault.Remote && s.id != 0 {
			failure := err
			if err = r.endRemote(ctx, s.id, failure, leave); failure == nil {
				first := slices.IndexFunc(b.staging.traits[side], func(t stage.Trait) bool { return t.Store })
				err = awaitingStore(ctx, err, uint32(first), fault.Anywhere)
			}
		}
	}
	return err
}

func (s *stagedRun) open(ctx context.Context) error {
	if s.id != 0 || s.binding.askFirst {
		if err := s.openRemote(ctx, s.binding, s.id, s.footprints[fault.Remote]); err != nil {
			return err
		}
	}
	if err := s.openOwn(ctx, fault.Remote, s.binding.own, s.op); err != nil {
		return err
	}
	return s.openOwn(ctx, fault.Local, s.local, s.op.Reverse())
}

func (s *stagedRun) openOwn(ctx context.Context, side fault.Side, own regions, op wire.Op) (err error) {
	if own.staged {
		s.stores[side], err = stage.Begin(ctx, side, own.all, func(i int) region.Access {
			use := s.footprints[side][i]
			return region.Access{Op: op, Bytes: use.Bytes, End: use.End, Sole: s.binding.staging.stores[side] == 1}
		})
	}
	return err
}

func (s *stagedRun) step(ctx context.Context, step *stage.Step) (err error) {
	switch p := &s.binding.passes[step.Pass]; {
	case !step.LocalStore:
		err = s.cross(ctx, step, stage.Place{Memory: s.local.memory, Extents: step.Local}, false)
	case s.peer.remote == nil && !p.staged:
		err = s.moveLocal(ctx, step, stage.Place{Memory: s.binding.own.memory, Extents: step.Remote})
	default:
		err = s.throughBuffer(ctx, step)
	}
	if err == nil {
		s.moved.Add(step.Bytes)
	}
	return err
}

func (s *stagedRun) throughBuffer(ctx context.Context, step *stage.Step) error {
	buffer := s.peer.agent.buffers.Take(step.Bytes)
	defer s.peer.agent.buffers.Return(buffer)
	packed := stage.Packed(buffer.Bytes, step.Local)
	if s.op == wire.Write {
		if err := s.moveLocal(ctx, step, packed); err != nil {
			return err
		}
	}
	if err := s.cross(ctx, step, packed, true); err != nil || s.op == wire.Write {
		return err
	}
	return s.moveLocal(ctx, step, packed)
}

// moveLocal moves a step between its local stores and memory.
func (s *stagedRun) moveLocal(ctx context.Context, step *stage.Step, place stage.Place) error {
	return step.Visit(ctx, fault.Local, func() error { return s.stores[fault.Local].Move(ctx, fault.Local, step.Local, place) })
}

// cross moves a step between memory here and its remote regions.
func (s *stagedRun) cross(ctx context.Context, step *stage.Step, here stage.Place, buffered bool) error {
	p := &s.binding.passes[step.Pass]
	return step.Visit(ctx, fault.Remote, func() error {
		if s.peer.remote == nil && p.staged {
			return s.stores[fault.Remote].Move(ctx, fault.Remote, step.Remote, here)
		}
		job := transport.Job{Work: s.work(ctx, s.binding, p)}
		job.Local, job.Batch = here.Memory, &plan.Batch{Local: here.Extents, Remote: step.Remote, Bytes: step.Bytes}
		if p.staged {
			job.Run, job.ChunkBytes = s.id, wire.MaxStoreChunk
		}
		if buffered && s.op == wire.Read {
			job.Bulk = false // the store is about to read the buffer
		}
		err := p.carrier.Carry(&job)
		if p.staged {
			err = awaitingStore(ctx, err, step.Remote[0].Region, step.Remote[0].Offset)
		}
		return err
	})
}

// awaitingStore says where a context's end found the run, since the peer's own account would come too late.
func awaitingStore(ctx context.Context, err error, region uint32, offset int64) error {
	if err == nil || err != ctx.Err() { //nolint:errorlint // only a bare one lacks a cause
		return err
	}
	return &fault.InRegion{Side: fault.Remote, Region: region, Offset: offset, Err: fmt.Errorf("waiting for the peer's storage: %w", err)}
}
