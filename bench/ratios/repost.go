package main

import (
	"context"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

const repostsPerBatch = 50

func (b *bench) repost(ctx context.Context) ([]report.Table, error) {
	t := report.Table{
		Title: "Posting a transfer again",
		Note: fmt.Sprintf("Allocations of the initiator's whole process for each Post and Wait of 2,048 blocks of 4 KiB: "+
			"the median of %d batches of %d.", b.rounds, repostsPerBatch),
		Columns: []string{"Route", "Op", "Allocations", "Target", "Met"},
	}
	shape := kvbench.Shape{Name: "repost", Regions: 4, Block: 4 << 10, FarStride: 4 << 10, Moved: 512}
	for _, route := range []string{"shm/map", "shm/cma", "shm/ring"} {
		w := kvbench.Workload{Shape: shape, Memory: kvbench.Register, Pool: 32 << 20}
		if route == "shm/map" {
			w.Memory = kvbench.Alloc
		}
		err := b.withPair(ctx, ferry.Config{Transports: []string{route}}, w, func(p pair) error {
			for _, op := range b.ops {
				taken, allocations, err := b.countRepostAllocations(ctx, p, op)
				if err != nil {
					return err
				}
				t.Add(taken, op, report.AtMost(0).Judge(allocations))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return []report.Table{t}, nil
}

func (b *bench) countRepostAllocations(ctx context.Context, p pair, op ferry.Op) (route string, count float64, err error) {
	round, err := p.Draw(ctx, op)
	if err != nil {
		return "", 0, err
	}
	timing, err := round.Run(ctx)
	if err == nil {
		err = round.Check(ctx)
	}
	// The first batch fills the free lists, ferry's and the runtime's, and is not counted.
	batches := make([]sample, 1+b.rounds)
	for i := 0; i < len(batches) && err == nil; i++ {
		batches[i], err = sampleOwn(func() error {
			for range repostsPerBatch {
				if err := round.Repost(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err != nil {
		return "", 0, err
	}
	count = benchkit.MedianOf(batches[1:], func(s sample) float64 { return float64(s.HeapObjects) / repostsPerBatch })
	return timing.Route, count, round.Check(ctx)
}
