package engine

import (
	"context"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/stage"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// stagedRun is a run with a store on either side.
type stagedRun struct {
	*run
	binding *binding
	// stores are those of this agent, by side.
	stores [2]stage.Runs
	// id names the stores opened at a peer, and is 0 if there are none.
	id uint64
}

func (r *run) moveStaged(b *binding) error {
	ctx, cancel := r.interrupt.derive(r.ctx)
	defer cancel()
	tokens := r.peer.storeRuns
	select {
	case tokens <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// The token goes back when both this side and the peer are through with the run.
	var users atomic.Int32
	users.Store(1)
	leave := func() {
		if users.Add(-1) == 0 {
			<-tokens
		}
	}
	defer leave()

	s := &stagedRun{run: r, binding: b}
	if b.remoteStaged && r.peer.remote != nil {
		s.id = r.peer.remote.lastRun.Add(1)
		users.Add(1)
	}
	err := s.open(ctx)
	if err == nil {
		depth := stage.Depth
		if b.ordered {
			depth = 1
		}
		err = stage.Pipeline(ctx, r.plan, depth, s.step)
	}
	// The source commits first, so that it can still spoil the destination's commit.
	source := fault.Remote
	if r.op == wire.Write {
		source = fault.Local
	}
	for _, side := range [...]fault.Side{source, 1 - source} {
		if err = s.stores[side].End(ctx, side, err); side == fault.Remote && s.id != 0 {
			err = r.endRemote(ctx, s.id, err, leave)
		}
	}
	return err
}

func (s *stagedRun) open(ctx context.Context) error {
	if s.id != 0 || s.binding.askFirst {
		if err := s.openRemote(ctx, s.binding, s.id); err != nil {
			return err
		}
	}
	if err := s.openOwn(ctx, fault.Remote, s.binding.own, s.op); err != nil {
		return err
	}
	return s.openOwn(ctx, fault.Local, s.local, s.op.Reverse())
}

func (s *stagedRun) openOwn(ctx context.Context, side fault.Side, own regions, op wire.Op) (err error) {
	if !own.staged {
		return nil
	}
	s.stores[side] = make(stage.Runs, len(own.all))
	for i, footprint := range s.plan.Footprints(side) {
		if store := own.all[i].Store; store != nil {
			if s.stores[side][i], err = stage.Begin(ctx, store, op, footprint); err != nil {
				return fault.Region(side, i, err)
			}
		}
	}
	return nil
}

// class is what decides how a block moves.
type class struct {
	localStore bool
	pass       uint8
}

// step moves a batch, in one part for each class. If order matters, a part ends with each change.
func (s *stagedRun) step(ctx context.Context, batch *plan.Batch) error {
	var classes []class
	var parts []plan.Batch
	for i, local := range batch.Local {
		c := class{s.local.all[local.Region].Store != nil, s.binding.passOf[batch.Remote[i].Region]}
		at := len(classes) - 1
		for at >= 0 && classes[at] != c {
			if at--; s.binding.ordered {
				at = -1
			}
		}
		if at < 0 {
			at, classes, parts = len(classes), append(classes, c), append(parts, plan.Batch{})
		}
		part := &parts[at]
		part.Local, part.Remote = append(part.Local, local), append(part.Remote, batch.Remote[i])
		part.Bytes += int64(local.Len)
	}
	for i, c := range classes {
		if err := s.movePart(ctx, &parts[i], c); err != nil {
			return err
		}
		s.moved.Add(parts[i].Bytes)
	}
	return nil
}

func (s *stagedRun) movePart(ctx context.Context, part *plan.Batch, c class) error {
	p, stores := &s.binding.passes[c.pass], s.stores[fault.Local]
	switch {
	case !c.localStore:
		return s.cross(ctx, p, stage.Place{Memory: s.local.memory, Extents: part.Local}, part, false)
	case s.peer.remote == nil && !p.staged:
		return stores.Move(ctx, fault.Local, part.Local, stage.Place{Memory: s.binding.own.memory, Extents: part.Remote})
	}
	buffer := s.peer.agent.buffers.Take()
	defer s.peer.agent.buffers.Return(buffer)
	packed := stage.Packed(buffer[:], part.Local)
	if s.op == wire.Write {
		if err := stores.Move(ctx, fault.Local, part.Local, packed); err != nil {
			return err
		}
	}
	if err := s.cross(ctx, p, packed, part, true); err != nil || s.op == wire.Write {
		return err
	}
	return stores.Move(ctx, fault.Local, part.Local, packed)
}

// cross moves a part between memory here and its remote regions.
func (s *stagedRun) cross(ctx context.Context, p *pass, here stage.Place, part *plan.Batch, buffered bool) error {
	if s.peer.remote == nil && p.staged {
		return s.stores[fault.Remote].Move(ctx, fault.Remote, part.Remote, here)
	}
	job := transport.Job{Work: s.work(ctx, s.binding, p)}
	job.Local, job.Batch = here.Memory, &plan.Batch{Local: here.Extents, Remote: part.Remote, Bytes: part.Bytes}
	if p.staged {
		job.Run = s.id
	}
	if buffered && s.op == wire.Read {
		job.Bulk = false // the store is about to read the buffer
	}
	return p.carrier.Carry(&job)
}
