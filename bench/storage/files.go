package main

import (
	"context"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/storagebench"
)

const fileSize = gib

var fileCases = []benchCase{
	{name: "cached-32k", Workload: storagebench.Workload{Block: 32 * kib, Scattered: true}},
	{name: "cached-1m", Workload: storagebench.Workload{Block: mib}},
	{name: "direct-32k", Workload: storagebench.Workload{Block: 32 * kib, Scattered: true, Direct: true}},
	{name: "direct-32k-threads", Workload: storagebench.Workload{Block: 32 * kib, Scattered: true, Direct: true, NoIOUring: true}},
	{name: "direct-1m", Workload: storagebench.Workload{Block: mib, Direct: true}},
}

func (b *bench) files(ctx context.Context, agent *ferry.Agent) (report.Table, error) {
	size := benchkit.Size(fileSize / b.shrink)
	table := report.Table{
		Title: "Files beside fio",
		Note: fmt.Sprintf("GB/s, as medians of %d turns on one file of %v, at depth %d. Ferry moves to or from a region as large as the file, "+
			"and fio reuses a few buffers; the last columns are ferry's when it does so too, and with a mapping of the file as its region. "+
			"Ratios are to fio's best setting.", b.repeats, size, b.depth),
		Columns: append([]string{"Case", "Op"}, matchColumns("fio", "few buffers", "mapped")...),
	}
	for _, c := range b.cases {
		if c.rclone != nil {
			continue
		}
		c.Count, c.Size, c.Depth = 1, size, b.depth
		for _, op := range b.ops {
			// Each direction has its own file, since what fio writes would fail the check of a read.
			err := storagebench.With(ctx, agent, b.dir, c.Workload, func(set *storagebench.Set) error {
				cells, err := b.againstFio(ctx, agent, fmt.Sprint(c, " ", op), set, op)
				table.Add(c, op, cells)
				return err
			})
			if err != nil {
				return table, err
			}
		}
	}
	return table, nil
}

func (b *bench) againstFio(ctx context.Context, agent *ferry.Agent, name string, set *storagebench.Set, op ferry.Op) ([]any, error) {
	warmUp, err := set.Time(ctx, storagebench.Round{Op: op, Passes: 1})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	passes := int(b.time/max(warmUp, 1)) + 1
	bytes := set.Bytes() * int64(passes)
	speedOf := func(ctx context.Context, buffers int, mapping *ferry.Region) (float64, error) {
		elapsed, err := set.Time(ctx, storagebench.Round{Op: op, Passes: passes, Buffers: buffers, Mapping: mapping})
		return storagebench.GBPerS(bytes, elapsed), err
	}
	ferryWith := func(name string, buffers int) *contest.Contender {
		return &contest.Contender{Name: name, Turn: func(ctx context.Context) (float64, error) { return speedOf(ctx, buffers, nil) }}
	}
	m := match{name: name, judged: ferryWith("ferry", 0), asides: []*contest.Contender{ferryWith("ferry, few buffers", b.depth), nil}}
	if !set.Direct {
		m.asides[1] = &contest.Contender{Name: "ferry, mapped", Turn: func(ctx context.Context) (speed float64, err error) {
			err = withMapping(ctx, agent, set, func(mapping *ferry.Region) (err error) {
				speed, err = speedOf(ctx, 0, mapping)
				return err
			})
			return speed, err
		}}
	}
	for _, setting := range fioSettings(set.Workload) {
		m.rivals = append(m.rivals, &contest.Contender{Name: setting.String(), Turn: func(ctx context.Context) (float64, error) {
			elapsed, err := setting.run(ctx, set, op, passes)
			return storagebench.GBPerS(bytes, elapsed), err
		}})
	}
	return b.hold(ctx, m)
}
