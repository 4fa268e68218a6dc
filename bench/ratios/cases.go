package main

import (
	"slices"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

// A benchCase is a kind of memory and the transports allowed for it.
type benchCase struct {
	name       string
	memory     kvbench.Memory
	transports []string
	// limits are the figures of bench/limits, of which the best counts.
	limits []string
	// target is the least ratio of a write to that, for blocks from 4 KiB up. A case without one is only
	// reported, from one repeat of the bandwidth section.
	target float64
}

const smallBlockTarget = 0.7

var cases = []benchCase{
	{name: "alloc", memory: kvbench.Alloc, limits: limits.Mapped, target: 0.9},
	{name: "register", memory: kvbench.Register, limits: limits.Private, target: 0.85},
	{name: "heap", memory: kvbench.Heap, limits: limits.Private},
	{name: "tcp", memory: kvbench.Register, transports: []string{"tcp"}, limits: limits.TCP, target: 0.9},
}

func (c benchCase) String() string { return c.name }

// ratioTarget leaves reads to bench/peers.
func (c benchCase) ratioTarget(op ferry.Op, block benchkit.Size) report.Target {
	switch {
	case c.target == 0 || op == ferry.Read:
		return report.Target{}
	case block < 4<<10:
		return report.AtLeast(smallBlockTarget)
	}
	return report.AtLeast(c.target)
}

func (b *bench) casesWithTargets() []benchCase {
	return slices.DeleteFunc(slices.Clone(b.cases), func(c benchCase) bool { return c.target == 0 })
}

// tensorParallel is a 70B model's cache: 40,960 blocks of 4 KiB out of 160 regions.
var tensorParallel = kvbench.Shapes[1]

func (b *bench) config(c benchCase) ferry.Config {
	if len(b.transports) > 0 {
		return ferry.Config{Transports: b.transports}
	}
	return ferry.Config{Transports: c.transports}
}
