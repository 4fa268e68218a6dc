package main

import (
	"time"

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
	tunings []setting
}

func (c comparison) String() string { return c.name }

const (
	// Without cma, a large message is copied straight out of the sender's mapped buffer.
	posixOnly setting = "UCX_TLS=posix"
	// Eager messages go through a ring, so both cores copy, and any memory will do.
	eagerRing    setting = "UCX_RNDV_THRESH=inf UCX_MM_SEG_SIZE=32k"
	oldProtocols setting = "UCX_PROTO_ENABLE=n"
	// Nagle's algorithm lets the kernel coalesce small messages.
	nagle setting = "UCX_TCP_NODELAY=n"
	// By default a large message crosses TCP in segments of 8 KiB.
	eagerSegments setting = "UCX_RNDV_THRESH=inf UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k"
	putRendezvous setting = "UCX_RNDV_SCHEME=put_zcopy -O 4"
)

var comparisons = []comparison{
	{
		name: "shm-latency", quantity: latency, transport: "shm", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.5), iteration: 200 * time.Nanosecond, tunings: []setting{posixOnly + " " + oldProtocols},
	}, {
		name: "tcp-latency", quantity: latency, transport: "tcp", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.1), iteration: 10 * time.Microsecond, tunings: []setting{oldProtocols},
	}, {
		name: "shm-rate", quantity: rate, transport: "shm", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtLeast(0.7), iteration: 30 * time.Nanosecond, tunings: []setting{posixOnly + " UCX_MM_FIFO_ELEM_SIZE=64"},
	}, {
		name: "tcp-rate", quantity: rate, transport: "tcp", test: opsbench.Tag, size: small, memory: opsbench.Alloc,
		target: report.AtLeast(5), iteration: 3 * time.Microsecond, tunings: []setting{nagle},
	}, {
		name: "shm-bandwidth", quantity: bandwidth, transport: "shm", test: opsbench.Tag, size: large, memory: opsbench.Alloc,
		target: report.AtLeast(1.2), iteration: 50 * time.Microsecond, tunings: []setting{posixOnly, eagerRing},
	}, {
		name: "heap-bandwidth", quantity: bandwidth, transport: "shm", test: opsbench.Tag, size: large, memory: opsbench.Heap,
		iteration: 50 * time.Microsecond, tunings: []setting{eagerRing},
	}, {
		name: "tcp-bandwidth", quantity: bandwidth, transport: "tcp", test: opsbench.Tag, size: large, memory: opsbench.Alloc,
		target: report.AtLeast(2), iteration: 400 * time.Microsecond, tunings: []setting{eagerSegments, putRendezvous},
	}, {
		name: "shm-atomic", quantity: latency, transport: "shm", test: opsbench.Atomic, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.5), iteration: 35 * time.Nanosecond, tunings: []setting{posixOnly + " " + oldProtocols},
	}, {
		name: "tcp-atomic", quantity: latency, transport: "tcp", test: opsbench.Atomic, size: small, memory: opsbench.Alloc,
		target: report.AtMost(1.1), iteration: 10 * time.Microsecond, tunings: []setting{oldProtocols},
	},
}
