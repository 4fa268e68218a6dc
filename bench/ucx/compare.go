package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

// A field is the contenders at one comparison. Their speeds are operations a second.
type field struct {
	ferry  *contest.Contender
	routes []string
	// ucx starts with its defaults.
	ucx []*contest.Contender
}

func (b *bench) compare(ctx context.Context) (report.Table, error) {
	table := report.Table{
		Title: "Beside ucx_perftest",
		Note: fmt.Sprintf("Medians of %d turns, each a mean over its whole time. An atomic is a whole fetch-add. "+
			"Ratios are ferry's figure over UCX's: with its defaults, and with the best of the settings tried.", b.repeats),
		Columns: []string{
			"Case", "Unit", "Route", "Ferry", "Range", "Target", "UCX", "Ratio", "Met", "Best UCX", "Ratio to best", "Met against best", "Best setting",
		},
	}
	for _, c := range chosen[comparison](b) {
		f := b.enter(c)
		if err := contest.Plain.Rotate(ctx, b.repeats, append([]*contest.Contender{f.ferry}, f.ucx...)); err != nil {
			return table, fmt.Errorf("%s: %w", c, err)
		}
		table.Add(c.row(f))
	}
	return table, nil
}

func (b *bench) enter(c comparison) *field {
	f, work := new(field), b.work(c.test, c.size, c.memory)
	f.ferry = &contest.Contender{Turn: func(ctx context.Context) (perSecond float64, err error) {
		err = b.withClient(ctx, c.transport, func(client *opsbench.Client) error {
			if c.quantity.isLatency {
				got, err := client.Latency(ctx, work)
				perSecond, f.routes = 1e6/got.Mean, append(f.routes, got.Route)
				return err
			}
			got, err := client.Throughput(ctx, work)
			perSecond, f.routes = got.PerSecond, append(f.routes, got.Route)
			return err
		})
		return perSecond, err
	}}
	if b.skipUCX {
		return f
	}
	settings := []contest.Setting{contest.Defaults}
	if !b.skipTuned {
		settings = append(settings, c.tunings...)
	}
	for _, s := range settings {
		f.ucx = append(f.ucx, &contest.Contender{Name: s.String(), Turn: func(ctx context.Context) (float64, error) {
			return c.forUCX(b.time).Run(ctx, b.perftest, s)
		}})
	}
	return f
}

func (c comparison) row(f *field) []any {
	figures := func(of *contest.Contender) (all []float64) {
		for _, perSecond := range of.Speeds {
			all = append(all, c.quantity.fromPerSecond(perSecond))
		}
		return all
	}
	ours := benchkit.Median(figures(f.ferry))
	against := func(rival *contest.Contender) []any {
		ratio := f.ferry.Over(rival.Speeds)
		if c.quantity.isLatency {
			ratio = 1 / ratio
		}
		return []any{benchkit.Median(figures(rival)), ratio, c.target.Met(ratio)}
	}
	byDefault, atBest := make([]any, 3), make([]any, 4)
	if len(f.ucx) > 0 {
		byDefault = against(f.ucx[0])
	}
	if len(f.ucx) > 1 {
		best := contest.Fastest(f.ucx...)
		atBest = append(against(best), best.Name)
	}
	ferry := []any{c.name, c.quantity.unit, opsbench.JoinRoutes(f.routes...), ours, report.Range(figures(f.ferry)), c.target.Bound()}
	return slices.Concat(ferry, byDefault, atBest)
}
