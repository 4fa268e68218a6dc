package main

import (
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/perftest"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

const (
	small = 8
	large = 1 << 20
)

// A quantity is what a comparison reports. Both sides derive it from their operations a second over
// the whole run: ucx_perftest's percentiles cover only its last 2,048 iterations.
type quantity struct {
	unit          string
	fromPerSecond func(perSecond float64) float64
	// isLatency says that one operation runs at a time, and that less is better.
	isLatency bool
}

var (
	latency   = quantity{"µs", func(perSecond float64) float64 { return 1e6 / perSecond }, true}
	rate      = quantity{"M/s", func(perSecond float64) float64 { return perSecond / 1e6 }, false}
	bandwidth = quantity{"GB/s", func(perSecond float64) float64 { return perSecond * large / 1e9 }, false}
)

// A comparison is the same work for ferry and for ucx_perftest.
type comparison struct {
	name      string
	quantity  quantity
	transport string
	test      opsbench.Test
	size      benchkit.Size
	memory    opsbench.Memory
	// target bounds ferry's figure divided by UCX's.
	target report.Target
	// iteration is roughly what one takes in UCX. It only sets their number, since ucx_perftest
	// can't be given a time.
	iteration time.Duration
	// tunings are the settings that have beaten UCX's defaults on this work. Each is tried.
	tunings []contest.Setting
}

func (c comparison) String() string { return c.name }

func (c comparison) forUCX(turn time.Duration) perftest.Work {
	w := perftest.Work{Test: "tag_bw", Transport: c.transport, Size: c.size, Window: opsbench.DefaultWindow, Time: turn, Iteration: c.iteration}
	if c.test == opsbench.Atomic {
		w.Test, w.Window = "ucp_fadd", 1
	}
	return w
}

const (
	// Nagle's algorithm lets the kernel coalesce small messages.
	nagle         contest.Setting = "UCX_TCP_NODELAY=n"
	putRendezvous contest.Setting = "UCX_RNDV_SCHEME=put_zcopy -O 4"
)

var comparisons = []comparison{
	{
		name: "shm-rate", quantity: rate, transport: "shm", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtLeast(0.7), iteration: 30 * time.Nanosecond, tunings: []contest.Setting{perftest.PosixOnly.With("UCX_MM_FIFO_ELEM_SIZE=64")},
	}, {
		name: "tcp-rate", quantity: rate, transport: "tcp", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtLeast(5), iteration: 3 * time.Microsecond, tunings: []contest.Setting{nagle},
	}, {
		name: "shm-bandwidth", quantity: bandwidth, transport: "shm", test: opsbench.Tag, size: large, memory: opsbench.Alloc,
		target: report.AtLeast(1.2), iteration: 50 * time.Microsecond, tunings: []contest.Setting{perftest.PosixOnly, perftest.EagerRing},
	}, {
		name: "heap-bandwidth", quantity: bandwidth, transport: "shm", test: opsbench.Tag, size: large, memory: opsbench.Heap,
		iteration: 50 * time.Microsecond, tunings: []contest.Setting{perftest.EagerRing},
	}, {
		name: "tcp-bandwidth", quantity: bandwidth, transport: "tcp", test: opsbench.Tag, size: large, memory: opsbench.Alloc,
		target: report.AtLeast(2), iteration: 400 * time.Microsecond, tunings: []contest.Setting{perftest.EagerSegments, putRendezvous},
	}, {
		name: "shm-atomic", quantity: latency, transport: "shm", test: opsbench.Atomic, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.5), iteration: 35 * time.Nanosecond, tunings: []contest.Setting{perftest.PosixOnly.With(perftest.OldProtocols)},
	}, {
		name: "tcp-atomic", quantity: latency, transport: "tcp", test: opsbench.Atomic, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.1), iteration: 10 * time.Microsecond, tunings: []contest.Setting{perftest.OldProtocols},
	},
}
