package main

import (
	"cmp"
	"context"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/kvbench"
)

func (b *bench) setup(ctx context.Context) ([]table, error) {
	var lists, registers []sample
	for range b.rounds {
		err := kvbench.WithAgent(ferry.Config{}, func(agent *ferry.Agent) error {
			list, listErr := makeLongList(ctx, agent)
			register, registerErr := registerMany(agent)
			lists, registers = append(lists, list), append(registers, register)
			return cmp.Or(listErr, registerErr)
		})
		if err != nil {
			return nil, err
		}
	}
	t := table{
		title:   "Lists and regions",
		note:    "Medians, each time in a new agent.",
		columns: []string{"Work", "Figure", "Target", "Met"},
	}
	t.add("NewList of 160 regions of 85,000 blocks, ms", atMost(10).judge(medianOf(lists, sample.elapsedMs)))
	t.add("The same, KiB allocated", atMost(1024).judge(medianOf(lists, sample.heapKiB)))
	t.add("10,000 Register calls, ms", under(100).judge(medianOf(registers, sample.elapsedMs)))
	return []table{t}, nil
}

// sampleOwn measures work that stays in this process.
func sampleOwn(work func() error) (s sample, err error) {
	before, beforeErr := kvbench.OwnUsage()
	start := time.Now()
	err = work()
	s.Elapsed = time.Since(start)
	after, afterErr := kvbench.OwnUsage()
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
