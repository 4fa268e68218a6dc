package main

import (
	"context"

	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

func (b *bench) blocked(ctx context.Context) ([]report.Table, error) {
	t := report.Table{
		Title:   "How long the caller is blocked",
		Note:    "NewTransfer plus Post of 40,960 blocks of 4 KiB, over 160 regions.",
		Columns: []string{"Case", "Op", "Route", "Median ms", "Target", "Met", "Worst ms"},
	}
	for _, c := range b.casesWithTargets() {
		w := kvbench.Workload{Shape: tensorParallel, Memory: c.memory, Pool: limits.Pool}
		err := b.withPair(ctx, b.config(c), w, func(p pair) error {
			for _, op := range b.ops {
				rounds, err := p.samples(ctx, op, b.rounds)
				if err != nil {
					return err
				}
				worst := 0.0
				for _, s := range rounds {
					worst = max(worst, s.blockedMs())
				}
				t.Add(c, op, routes(rounds), report.AtMost(1).Judge(benchkit.MedianOf(rounds, sample.blockedMs)), worst)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return []report.Table{t}, nil
}
