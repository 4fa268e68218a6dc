package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

const (
	tickPeriod = time.Millisecond
	tickSpell  = time.Second
)

func (b *bench) ticker(ctx context.Context) ([]report.Table, error) {
	t := report.Table{
		Title: "How late a 1 ms ticker runs",
		Note: fmt.Sprintf("In the initiator's process, during %v of 256 MiB transfers back to back. "+
			"A dropped tick counts as late until the next one that runs.", tickSpell),
		Columns: []string{"Case", "Block", "Op", "Route", "Median ms", "99th ms", "Worst ms"},
	}
	idle, err := tickDuring(func() error { return sleep(ctx, tickSpell) })
	if err != nil {
		return nil, err
	}
	t.Add("idle", nil, nil, nil, idle.cells())
	for _, c := range b.casesWithTargets() {
		for _, block := range b.blocksOr(4 << 10) {
			err := b.withPair(ctx, b.config(c), limits.Work(block, c.memory), func(p pair) error {
				for _, op := range b.ops {
					route, late, err := tickDuringTransfers(ctx, p, op)
					if err != nil {
						return err
					}
					t.Add(c, block, op, route, late.cells())
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return []report.Table{t}, nil
}

func tickDuringTransfers(ctx context.Context, p pair, op ferry.Op) (route string, late lateness, err error) {
	if err := p.warmUp(ctx, op); err != nil {
		return "", nil, err
	}
	round, err := p.Draw(ctx, op)
	if err != nil {
		return "", nil, err
	}
	late, err = tickDuring(func() error {
		start := time.Now()
		timing, err := round.Run(ctx)
		for route = timing.Route; err == nil && time.Since(start) < tickSpell; {
			err = round.Repost(ctx)
		}
		return err
	})
	if err != nil {
		return "", nil, err
	}
	return route, late, round.Check(ctx)
}

// lateness holds, for each tick that was due, how much later the ticker's goroutine ran.
type lateness []time.Duration

// ranAt accounts for every tick that has come due by then, counted from the ticker's start.
func (l *lateness) ranAt(now time.Duration) {
	for due := time.Duration(len(*l)+1) * tickPeriod; due <= now; due += tickPeriod {
		*l = append(*l, now-due)
	}
}

func (l lateness) cells() []any {
	sorted := slices.Sorted(slices.Values(l))
	at := func(percent int) any { return benchkit.Milliseconds(sorted[(len(sorted)-1)*percent/100]) }
	return []any{at(50), at(99), at(100)}
}

func tickDuring(work func() error) (lateness, error) {
	late, done := make(lateness, 0, 2*tickSpell/tickPeriod), make(chan error)
	start, ticker := time.Now(), time.NewTicker(tickPeriod)
	defer ticker.Stop()
	go func() { done <- work() }()
	for {
		select {
		case <-ticker.C:
			late.ranAt(time.Since(start))
		case err := <-done:
			late.ranAt(time.Since(start))
			return late, err
		}
	}
}
