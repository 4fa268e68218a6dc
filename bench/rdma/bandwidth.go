package main

import (
	"cmp"
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/rdma"
)

func (b *bench) bandwidth(ctx context.Context) (report.Table, error) {
	table := report.Table{
		Title:   "RDMA beside perftest",
		Columns: []string{"Op", "Block, bytes", "Ferry, MB/s", "perftest, MB/s", "Ratio", "Target", "Met", "perftest's best setting"},
	}
	for _, block := range b.blocks {
		size := int(block)
		moved := int(b.bytes) / size
		shape := kvbench.Shape{Name: "blocks", Regions: 1, Block: size, FarStride: size, Moved: moved}
		err := b.withCache(ctx, kvbench.Workload{Shape: shape, Memory: kvbench.Alloc, Pool: 2 * int64(moved*size)}, func(cache *kvbench.Cache) error {
			for _, op := range []ferry.Op{ferry.Read, ferry.Write} {
				ours, theirs, err := b.compare(ctx, cache, op, size, moved*size)
				if err != nil {
					return err
				}
				table.Add(op.String(), size, 1000*ours.Median(), 1000*theirs.Median(), report.AtLeast(0.9).Judge(ours.Median()/theirs.Median()), theirs.Name)
			}
			return nil
		})
		if err != nil {
			return table, err
		}
	}
	return table, nil
}

func (b *bench) config(device string) ferry.Config {
	return ferry.Config{Transports: []string{"rdma"}, Drivers: []ferry.Driver{rdma.New(&rdma.Options{Devices: []string{device}, GID: b.gid})}}
}

func (b *bench) withCache(ctx context.Context, w kvbench.Workload, use func(*kvbench.Cache) error) error {
	return benchkit.WithAgent(b.config(b.near), func(agent *ferry.Agent) error {
		child, err := benchkit.StartChild(b.config(b.far), b.profiles.ChildArgs()...)
		if err != nil {
			return err
		}
		client, err := kvbench.Connect(ctx, agent, child.Ticket)
		if err == nil {
			err = client.With(ctx, w, use)
		}
		return cmp.Or(child.Close(), err)
	})
}

// compare starts with a turn that pins ferry's memory, and a heat that picks perftest's setting. Speeds are in GB/s.
func (b *bench) compare(ctx context.Context, cache *kvbench.Cache, op ferry.Op, size, bytes int) (ours, theirs *contest.Contender, err error) {
	ours = &contest.Contender{Turn: func(ctx context.Context) (float64, error) {
		timings, err := cache.Measure(ctx, op, 1)
		if err != nil {
			return 0, err
		}
		return float64(bytes) / float64(timings[0].Elapsed.Nanoseconds()), nil
	}}
	if _, err := ours.Turn(ctx); err != nil {
		return nil, nil, err
	}
	var rivals []*contest.Contender
	for _, tuning := range tunings {
		if op == ferry.Write && usesEvents(tuning) { // ib_write_bw has none
			continue
		}
		rivals = append(rivals, &contest.Contender{Name: contest.Setting(tuning).String(), Turn: func(ctx context.Context) (float64, error) {
			return b.perftest(ctx, op, size, tuning)
		}})
	}
	best, err := contest.Plain.Heat(ctx, 1, rivals)
	if err != nil {
		return nil, nil, err
	}
	return ours, best[0], contest.Plain.Rotate(ctx, b.repeats, append(best, ours))
}
