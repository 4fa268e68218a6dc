package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

// turns holds the operations a second of each turn at one comparison.
type turns struct {
	ferry  []float64
	routes []string
	ucx    map[setting][]float64
}

func (b *bench) compare(ctx context.Context) (report.Table, error) {
	table := report.Table{
		Title: "Beside ucx_perftest",
		Note: fmt.Sprintf("Medians of %d turns, each a mean over its whole time. Latency is half a ping-pong, or a whole fetch-add. "+
			"Ratios are ferry's figure over UCX's: with its defaults, and with the best of the settings tried.", b.repeats),
		Columns: []string{
			"Case", "Unit", "Route", "Ferry", "Range", "Target", "UCX", "Ratio", "Met", "Best UCX", "Ratio to best", "Met against best", "Best setting",
		},
	}
	for _, c := range chosen[comparison](b) {
		all := turns{ucx: map[setting][]float64{}}
		for range b.repeats {
			if err := b.takeTurn(ctx, c, &all); err != nil {
				return table, fmt.Errorf("%s: %w", c, err)
			}
		}
		table.Add(c.row(all))
	}
	return table, nil
}

func (b *bench) takeTurn(ctx context.Context, c comparison, all *turns) error {
	work := b.work(c.test, c.size, c.memory)
	err := b.withClient(ctx, c.transport, func(client *opsbench.Client) error {
		if c.quantity.isLatency {
			got, err := client.Latency(ctx, work)
			all.ferry, all.routes = append(all.ferry, 1e6/got.Mean), append(all.routes, got.Route)
			return err
		}
		got, err := client.Throughput(ctx, work)
		all.ferry, all.routes = append(all.ferry, got.PerSecond), append(all.routes, got.Route)
		return err
	})
	if err != nil || b.skipUCX {
		return err
	}
	settings := []setting{defaults}
	if !b.skipTuned {
		settings = append(settings, c.tunings...)
	}
	for _, s := range settings {
		perSecond, err := b.runPerftest(ctx, c, s)
		if err != nil {
			return err
		}
		all.ucx[s] = append(all.ucx[s], perSecond)
	}
	return nil
}

func (c comparison) row(all turns) []any {
	figure := func(perSecond []float64) float64 { return benchkit.MedianOf(perSecond, c.quantity.fromPerSecond) }
	against := func(s setting) []any {
		ratio := figure(all.ferry) / figure(all.ucx[s])
		return []any{figure(all.ucx[s]), ratio, c.target.Met(ratio)}
	}
	byDefault, atBest := make([]any, 3), make([]any, 4)
	if len(all.ucx) > 0 {
		byDefault = against(defaults)
	}
	if len(all.ucx) > 1 {
		best := defaults
		for _, s := range c.tunings {
			if benchkit.Median(all.ucx[s]) > benchkit.Median(all.ucx[best]) {
				best = s
			}
		}
		atBest = append(against(best), best.String())
	}
	slowest, fastest := c.quantity.fromPerSecond(slices.Min(all.ferry)), c.quantity.fromPerSecond(slices.Max(all.ferry))
	ferry := []any{
		c.name, c.quantity.unit, opsbench.JoinRoutes(all.routes...), figure(all.ferry),
		fmt.Sprintf("%.3g to %.3g", min(slowest, fastest), max(slowest, fastest)), c.target.Bound(),
	}
	return slices.Concat(ferry, byDefault, atBest)
}
