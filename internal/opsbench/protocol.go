package opsbench

import (
	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// service changes its version when the requests, the tags or the loops do.
var service = benchkit.Service[request, reply]{Name: "ferry bench ops", Version: 1}

const (
	dataTag uint64 = iota + 1
	// The far side sends signalTag when it is about to start its loop, and when that has ended.
	signalTag
	// windowTag is the one bit that a window's receives match. The rest is the sequence number,
	// since a buffer that several sends share can't hold one.
	windowTag uint64 = 1 << 63
	wholeTag         = ^uint64(0)

	handlerID = 1
)

// A mode is what a batch measures.
type mode string

const (
	latency    mode = "latency"
	throughput mode = "throughput"
	// busy is the latency of tagged messages beside a transfer.
	busy mode = "busy"
)

// A batch is the operations numbered First to Last. A case's numbers start at 1 and go on through
// its batches.
type batch struct {
	Mode        mode
	First, Last uint64
	Pattern     benchkit.Pattern
}

type verb string

const (
	verbOpen  verb = "open"
	verbFill  verb = "fill"
	verbRun   verb = "run"
	verbCheck verb = "check"
	verbClose verb = "close"
)

type request struct {
	Verb  verb
	Case  Case  `json:",omitzero"`
	Batch batch `json:",omitzero"`
}

type reply struct {
	// Keys are those of the far side's source and destination, for the tests that need them.
	Keys []ferry.Key `json:",omitempty"`
	// Allocations are those of the far side's process during its loop.
	Allocations int64
	// Routes are those that brought large messages to the far side during the batch.
	Routes []string `json:",omitempty"`
}
