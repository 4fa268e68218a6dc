package main

import (
	"fmt"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

func microseconds(c *contest.Contender) float64 { return 1e6 / c.Median() }

// timeRange is the cell with a contender's shortest and longest turn, for an amount of work.
func timeRange(c *contest.Contender, amount float64) string {
	var times []float64
	for _, speed := range c.Speeds {
		times = append(times, amount/speed)
	}
	return report.Range(times)
}

func (b *bench) latencyFindings(results map[place][]latencyResult) findings {
	figures := report.Table{
		Title: "Latency beside UCX",
		Note: fmt.Sprintf("Microseconds for half a ping-pong of tagged messages, beside `ucx_perftest -t tag_lat`. "+
			"Ferry's buffers are from `Alloc`, and are reused, so they stay in the cache, as UCX's do. "+
			"On one host a message of 4 KiB to 64 KiB counts as `shm/ring`, but is copied straight from the sender's mapped region "+
			"when its receive is already waiting. "+
			"Medians of %d turns, each a mean over its whole time. Ratios are ferry's time over UCX's, and the goal is %v. "+
			"Ferry is always safe for threads, and UCX only with `%s`, where it has the faster of its defaults and the winner of its heat.", b.repeats, latencyGoal.Bound(), string(threadSafe)),
		Columns: []string{
			"Place", "Size", "Ferry", "UCX's defaults", "Ratio to defaults", "UCX's best", "Ratio to best", "Met",
			"UCX, thread-safe", "Ratio to thread-safe", "Met against thread-safe",
		},
	}
	details := report.Table{
		Title: "Latency: ranges and settings", Note: "Microseconds, over the same turns.",
		Columns: []string{"Place", "Size", "Ferry's route", "Ferry", "UCX's best", "Its setting", "UCX, thread-safe", "That setting"},
	}
	var charts []plot.Chart
	for _, p := range b.places {
		for _, r := range results[p] {
			against := func(c *contest.Contender) []any {
				ratio := c.Over(r.ferry.Speeds)
				return []any{microseconds(c), ratio, latencyGoal.Met(ratio)}
			}
			figures.Add(p.title(), r.size, microseconds(r.ferry.Contender), against(r.defaults)[:2], against(r.best), against(r.multi))
			details.Add(p.title(), r.size, r.ferry.route(), timeRange(r.ferry.Contender, 1e6),
				timeRange(r.best, 1e6), r.best.Name, timeRange(r.multi, 1e6), r.multi.Name)
		}
		charts = append(charts, latencyChart(p, results[p]))
	}
	return findings{[]report.Table{figures, details}, "latency.svg", withAxes(charts, "Message size", "Microseconds one way (lower is better)")}
}

func latencyChart(p place, results []latencyResult) plot.Chart {
	of := func(name, colour string, style plot.Style, pick func(latencyResult) *contest.Contender) plot.Series {
		return curve(name, colour, style, results, func(r latencyResult) (benchkit.Size, float64) { return r.size, microseconds(pick(r)) })
	}
	return plot.Chart{Title: p.title(), Series: []plot.Series{
		of("UCX, its defaults", plot.Orange, plot.Dashes, func(r latencyResult) *contest.Contender { return r.defaults }),
		of("UCX, its best setting", plot.Orange, plot.Line, func(r latencyResult) *contest.Contender { return r.best }),
		of("UCX, thread-safe", plot.Green, plot.Line, func(r latencyResult) *contest.Contender { return r.multi }),
		of("ferry", plot.Blue, plot.Line, func(r latencyResult) *contest.Contender { return r.ferry.Contender }),
	}}
}
