package storagebench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

const removers = 32

// A Set is the files or objects of a workload, and as much memory.
type Set struct {
	Workload
	agent   *ferry.Agent
	scratch scratch
	memory  *ferry.Region
	// holds has the pattern that each stored block should hold.
	holds []benchkit.Pattern
}

// With makes a set in a folder or under s3://bucket/prefix, gives it to use, and removes it, also
// when ctx has ended.
func With(ctx context.Context, agent *ferry.Agent, place string, w Workload, use func(*Set) error) (err error) {
	if w, err = w.Fitted(); err != nil {
		return err
	}
	s := &Set{Workload: w, agent: agent, holds: make([]benchkit.Pattern, w.blocks())}
	if s.scratch, err = claim(ctx, place, w); err != nil {
		return err
	}
	defer func() { err = withLeftovers(err, s.discard(context.WithoutCancel(ctx), err != nil), s.Path()) }()
	if s.memory, err = agent.Alloc(int64(w.Size)*int64(w.Count), nil); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, s.memory.Close(context.WithoutCancel(ctx))) }()
	if err := s.Rewrite(ctx); err != nil {
		return err
	}
	return use(s)
}

// discard takes every step, whichever fails.
func (s *Set) discard(ctx context.Context, failed bool) (err error) {
	if failed {
		err = s.scratch.drain()
	}
	return cmp.Or(err, s.Empty(ctx), s.scratch.release(ctx))
}

// withLeftovers hides that the run was interrupted, if there is more to say than that.
func withLeftovers(outcome, removal error, path string) error {
	if removal == nil {
		return outcome
	}
	left := fmt.Errorf("some of %s may be left behind: %w", path, removal)
	if outcome == nil || errors.Is(outcome, context.Canceled) {
		return left
	}
	return fmt.Errorf("%w; %w", outcome, left)
}

// Path is the set's own folder, or its own prefix as a URL. Names in it count from 0.
func (s *Set) Path() string { return s.scratch.path() }

// Rewrite gives every block new bytes.
func (s *Set) Rewrite(ctx context.Context) error {
	all := s.everyBlock()
	s.fill(all)
	return s.transfer(ctx, nil, ferry.Write, all)
}

// Empty removes the files or objects.
func (s *Set) Empty(ctx context.Context) error { return removeEach(ctx, s.Count, s.scratch.remove) }

// removeEach goes on when ctx has ended, and stops at the first failure.
func removeEach(ctx context.Context, count int, remove func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(removers)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return remove(ctx, i) })
	}
	return group.Wait()
}

// withList opens the files or objects for op, for as long as use runs.
func (s *Set) withList(ctx context.Context, op ferry.Op, use func(*ferry.List) error) (err error) {
	spans := make([]ferry.Span, s.Count)
	regions := make([]*ferry.Region, 0, s.Count)
	defer func() {
		for _, region := range regions {
			err = cmp.Or(err, region.Close(context.WithoutCancel(ctx)))
		}
	}()
	for number := range spans {
		region, err := s.scratch.open(ctx, s.agent, number, op)
		if err != nil {
			return err
		}
		regions, spans[number] = append(regions, region), s.inBlocks(region)
	}
	list, err := ferry.NewList(spans...)
	if err != nil {
		return err
	}
	return use(list)
}

func (s *Set) inBlocks(region *ferry.Region) ferry.Span {
	key, block := region.Key(), int64(s.Block)
	return ferry.Span{Key: key, Len: block, Stride: block, Count: key.Size() / block}
}

// transfer opens the storage, moves the blocks and closes it. A mapping of the storage takes its place, unless it is nil.
func (s *Set) transfer(ctx context.Context, mapping *ferry.Region, op ferry.Op, d draw) error {
	if mapping == nil {
		return s.withList(ctx, op, func(stored *ferry.List) error { return s.move(ctx, op, d, stored) })
	}
	stored, err := ferry.NewList(s.inBlocks(mapping))
	if err != nil {
		return err
	}
	return s.move(ctx, op, d, stored)
}

func (s *Set) move(ctx context.Context, op ferry.Op, d draw, stored *ferry.List) error {
	memory, err := ferry.NewList(s.inBlocks(s.memory))
	if err != nil {
		return err
	}
	return s.run(ctx, ferry.Request{Op: op, Local: memory.Pick(d.memory), Remote: stored.Pick(d.stored)})
}

func (s *Set) run(ctx context.Context, request ferry.Request) error {
	transfer, err := s.agent.Self().NewTransfer(request)
	if err != nil {
		return err
	}
	if err := transfer.Post(ctx); err != nil {
		return err
	}
	return transfer.Wait()
}
