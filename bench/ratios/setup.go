package main

import (
	"cmp"
	"context"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

func (b *bench) setup(ctx context.Context) ([]report.Table, error) {
	var lists, registers []sample
	for range b.rounds {
		err := benchkit.WithAgent(ferry.Config{}, func(agent *ferry.Agent) error {
			list, listErr := makeLongList(ctx, agent)
			register, registerErr := registerMany(agent)
			lists, registers = append(lists, list), append(registers, register)
			return cmp.Or(listErr, registerErr)
		})
		if err != nil {
			return nil, err
		}
	}
	t := report.Table{
		Title:   "Lists and regions",
		Note:    "Medians, each time in a new agent.",
		Columns: []string{"Work", "Figure", "Target", "Met"},
	}
	t.Add("NewList of 160 regions of 85,000 blocks, ms", report.AtMost(10).Judge(benchkit.MedianOf(lists, sample.elapsedMs)))
	t.Add("The same, KiB allocated", report.AtMost(1024).Judge(benchkit.MedianOf(lists, sample.heapKiB)))
	t.Add("10,000 Register calls, ms", report.Under(100).Judge(benchkit.MedianOf(registers, sample.elapsedMs)))
	return []report.Table{t}, nil
}

// sampleOwn measures work that stays in this process.
func sampleOwn(work func() error) (s sample, err error) {
	before, beforeErr := benchkit.OwnUsage()
	start := time.Now()
	err = work()
	s.Elapsed = time.Since(start)
	after, afterErr := benchkit.OwnUsage()
	s.Usage = after.Since(before)
	return s, cmp.Or(err, beforeErr, afterErr)
}

func makeLongList(ctx context.Context, agent *ferry.Agent) (sample, error) {
	block, count := int64(tensorParallel.Block), int64(tensorParallel.Capacity)
	var keys []ferry.Key
	for range tensorParallel.Regions {
		region, err := agent.Alloc(block*count, &ferry.RegionOptions{Lazy: true})
		if err != nil {
			return sample{}, err
		}
		defer region.Close(ctx)
		keys = append(keys, region.Key())
	}
	return sampleOwn(func() error {
		spans := make([]ferry.Span, len(keys))
		for i, key := range keys {
			spans[i] = ferry.Span{Key: key, Len: block, Stride: block, Count: count}
		}
		_, err := ferry.NewList(spans...)
		return err
	})
}

func registerMany(agent *ferry.Agent) (sample, error) {
	const calls, size = 10_000, 4 << 10
	memory := make([]byte, calls*size)
	return sampleOwn(func() error {
		for i := range calls {
			if _, err := agent.Register(memory[i*size:][:size], nil); err != nil {
				return err
			}
		}
		return nil
	})
}
