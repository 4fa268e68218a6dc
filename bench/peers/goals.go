package main

import (
	"slices"

	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

// Goals are least ratios, by block size. Other sizes are only reported.
type goals map[benchkit.Size]float64

func (g goals) at(block benchkit.Size) report.Target {
	if least, ok := g[block]; ok {
		return report.AtLeast(least)
	}
	return report.Target{}
}

// A transferCase is a kind of memory in a place.
type transferCase struct {
	name   string
	place  place
	memory kvbench.Memory
	// limits are rows of bench/limits, of which the best counts.
	limits []string
	// timesPeer is over the fastest peer.
	timesPeer goals
	// label and colour are for the plot.
	label, colour string
}

var transferCases = []transferCase{
	{"One host, `Alloc` memory", oneHost, kvbench.Alloc, limits.Mapped, goals{32 << 10: 5, 4 << 10: 10, 256: 50}, "Alloc memory", plot.Blue},
	{"One host, the caller's memory", oneHost, kvbench.Register, limits.Private, goals{32 << 10: 3, 4 << 10: 5, 256: 25}, "the caller's memory", plot.Sky},
	{"TCP", overTCP, kvbench.Register, limits.TCP, goals{32 << 10: 4, 4 << 10: 4.5, 256: 15}, "the caller's memory", plot.Sky},
}

var (
	shareOfLimit = goals{32 << 10: 1, 4 << 10: 1, 256: 0.9}
	// timesNIXL is for ferry.nixl.
	timesNIXL   = map[place]goals{oneHost: {32 << 10: 2.5, 4 << 10: 4, 256: 20}, overTCP: {32 << 10: 3.5, 4 << 10: 3.5, 256: 12}}
	latencyGoal = report.AtMost(1)
	pullGoal    = report.AtLeast(1.5)
)

func casesIn(places ...place) []transferCase {
	return slices.DeleteFunc(slices.Clone(transferCases), func(c transferCase) bool { return !slices.Contains(places, c.place) })
}
