package main

import (
	"slices"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

// The work that limits does.
const (
	poolSize = 1 << 30
	moveSize = 256 << 20
)

// A benchCase is a kind of memory and the transports allowed for it.
type benchCase struct {
	name       string
	memory     kvbench.Memory
	transports []string
	// limits are the figures of bench/limits, of which the best counts.
	limits []string
	// target is the least ratio to that, for blocks from 4 KiB up. A case without one is only
	// reported, from one repeat of the bandwidth section.
	target float64
}

const smallBlockTarget = 0.7

var cases = []benchCase{
	{name: "alloc", memory: kvbench.Alloc, limits: []string{"mapped_stream_x2"}, target: 0.9},
	{name: "register", memory: kvbench.Register, limits: []string{"cma_x2", "ring"}, target: 0.85},
	{name: "heap", memory: kvbench.Heap, limits: []string{"cma_x2", "ring"}},
	{name: "tcp", memory: kvbench.Register, transports: []string{"tcp"}, limits: []string{"tcp_x1", "tcp_x2"}, target: 0.9},
}

func (c benchCase) String() string { return c.name }

func (c benchCase) ratioTarget(block benchkit.Size) report.Target {
	switch {
	case c.target == 0:
		return report.Target{}
	case block < 4<<10:
		return report.AtLeast(smallBlockTarget)
	}
	return report.AtLeast(c.target)
}

func (b *bench) casesWithTargets() []benchCase {
	return slices.DeleteFunc(slices.Clone(b.cases), func(c benchCase) bool { return c.target == 0 })
}

// limitsWork is the work of limits: shuffled blocks out of one region on each side.
func limitsWork(block benchkit.Size, memory kvbench.Memory) kvbench.Workload {
	size := int(block)
	shape := kvbench.Shape{Name: block.String(), Regions: 1, Block: size, FarStride: size, Moved: moveSize / size}
	return kvbench.Workload{Shape: shape, Memory: memory, Pool: poolSize}
}

// tensorParallel is a 70B model's cache: 40,960 blocks of 4 KiB out of 160 regions.
var tensorParallel = kvbench.Shapes[1]

func (b *bench) config(c benchCase) ferry.Config {
	if len(b.transports) > 0 {
		return ferry.Config{Transports: b.transports}
	}
	return ferry.Config{Transports: c.transports}
}
