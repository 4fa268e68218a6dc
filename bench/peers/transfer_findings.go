package main

import (
	"fmt"
	"slices"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

func (b *bench) transferFindings(results []*transferResult) findings {
	return findings{
		tables:   []report.Table{b.besidePeers(results), b.besideLimits(results), b.peerSettings(results), b.throughNIXLAPI(results)},
		plotFile: "bandwidth.svg", charts: b.bandwidthCharts(results),
	}
}

// fastestPeer lets a peer on one host use TCP, if that is faster.
func (r *transferResult) fastestPeer(p place) (name string, c *contest.Contender) {
	if c = contest.Fastest(r.fastestNIXL(p), r.mooncake.best()); c == r.mooncake.best() {
		return mooncake.name, c
	}
	return nixl.name, c
}

func (r *transferResult) fastestNIXL(p place) *contest.Contender {
	if tcp := r.nixl[overTCP]; tcp != nil {
		return contest.Fastest(r.nixl[p].best(), tcp.best())
	}
	return r.nixl[p].best()
}

func (b *bench) besidePeers(results []*transferResult) report.Table {
	t := report.Table{
		Title: "Transfers beside NIXL and Mooncake",
		Note: fmt.Sprintf("GB/s for a READ of %v of shuffled blocks out of %v pools, with every byte checked. Medians of %d turns, "+
			"each the median of %d rounds. The goal is the multiple of the fastest peer, or the machine's limit where that is lower.",
			benchkit.Size(limits.Moved), benchkit.Size(limits.Pool), b.repeats, b.rounds),
		Columns: []string{"Case", "Block", "Ferry", "Fastest peer", "Its GB/s", "Times the peer", "Multiple", "Multiple met", "Goal set by", "Goal met"},
	}
	for _, c := range casesIn(b.places...) {
		for _, r := range slices.Backward(results) {
			ours := r.ferry[c.name]
			peer, theirs := r.fastestPeer(c.place)
			times, verdict := ours.Over(theirs.Speeds), make([]any, 2)
			if multiple, judged := c.timesPeer[r.block]; judged {
				verdict = []any{"the multiple", times >= multiple}
				if row, _ := r.limits.Best(c.limits); multiple*theirs.Over(r.limits.Speeds(row)) > 1 {
					verdict = []any{"the limit", ours.Over(r.limits.Speeds(row)) >= 1}
				}
			}
			t.Add(c.name, r.block, ours.Median(), peer, theirs.Median(), c.timesPeer.at(r.block).Judge(times), verdict)
		}
	}
	return t
}

func (b *bench) besideLimits(results []*transferResult) report.Table {
	t := report.Table{
		Title:   "Transfers beside the machine's limits",
		Note:    "GB/s in the same turns. A limit is the fastest of `bench/limits`' bare loops for that memory and place.",
		Columns: []string{"Case", "Block", "Route", "Ferry", "Ferry's range", "Loop", "Limit", "Limit's range", "Share", "Goal", "Met"},
	}
	for _, c := range casesIn(b.places...) {
		for _, r := range slices.Backward(results) {
			f := r.ferry[c.name]
			row, limit := r.limits.Best(c.limits)
			t.Add(c.name, r.block, f.route(), f.Median(), f.Range(), row, limit, report.Range(r.limits.Speeds(row)),
				shareOfLimit.at(r.block).Judge(f.Over(r.limits.Speeds(row))))
		}
	}
	return t
}

func (b *bench) peerSettings(results []*transferResult) report.Table {
	t := report.Table{
		Title: "The peers at their best",
		Note: "Each takes turns with the best two settings of a heat, and the faster counts. With small blocks a peer moves fewer bytes in a round than ferry, " +
			"out of the same pools, to keep the run short. Mooncake's wheel has no way but TCP, even on one host.",
		Columns: []string{"Peer", "Place", "Block", "Round", "GB/s", "Range", "Setting"},
	}
	add := func(l library, p place, of func(*transferResult) *contest.Contender) {
		for _, r := range slices.Backward(results) {
			t.Add(l.name, p.title(), r.block, l.moved(r.block), of(r).Median(), of(r).Range(), of(r).Name)
		}
	}
	for _, p := range b.places {
		add(nixl, p, func(r *transferResult) *contest.Contender { return r.nixl[p].best() })
	}
	add(mooncake, overTCP, func(r *transferResult) *contest.Contender { return r.mooncake.best() })
	return t
}

func (b *bench) throughNIXLAPI(results []*transferResult) report.Table {
	t := report.Table{
		Title: "Through NIXL's Python API",
		Note: "GB/s of the same script on `ferry.nixl`, with its defaults, and on NIXL at its best. " +
			"Blocked is the time that ferry's caller spends in `make_prepped_xfer` and `transfer`.",
		Columns: []string{"Place", "Block", "Ferry", "Ferry's range", "NIXL", "Ratio", "Target", "Met", "Blocked, ms"},
	}
	for _, p := range b.places {
		for _, r := range slices.Backward(results) {
			if f, theirs := r.nixlAPI[p], r.fastestNIXL(p); f != nil {
				t.Add(p.title(), r.block, f.Median(), f.Range(), theirs.Median(), timesNIXL[p].at(r.block).Judge(f.Over(theirs.Speeds)),
					benchkit.Median(f.blockedMs))
			}
		}
	}
	return t
}

func (b *bench) bandwidthCharts(results []*transferResult) (charts []plot.Chart) {
	for _, p := range b.places {
		chart := plot.Chart{Title: p.title()}
		add := func(name, colour string, style plot.Style, gbs func(*transferResult) float64) {
			chart.Series = append(chart.Series, curve(name, colour, style, results, func(r *transferResult) (benchkit.Size, float64) {
				return r.block, gbs(r)
			}))
		}
		for _, c := range casesIn(p) {
			add("ferry, "+c.label, c.colour, plot.Line, func(r *transferResult) float64 { return r.ferry[c.name].Median() })
			add("a bare loop, "+c.label, c.colour, plot.Dashes, func(r *transferResult) float64 {
				_, limit := r.limits.Best(c.limits)
				return limit
			})
		}
		add(nixl.name, plot.Orange, plot.Line, func(r *transferResult) float64 { return r.fastestNIXL(p).Median() })
		add(mooncake.name+", over TCP", plot.Pink, plot.Line, func(r *transferResult) float64 { return r.mooncake.best().Median() })
		charts = append(charts, chart)
	}
	return withAxes(charts, "Block size", "GB/s (higher is better)")
}
