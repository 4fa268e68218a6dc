package kvbench

import (
	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// service changes its version when the messages, the pattern or the draw do.
var service = benchkit.Service[request, reply]{Name: "ferry bench kv", Version: 2}

type verb string

const (
	verbOpen  verb = "open"
	verbFill  verb = "fill"
	verbCheck verb = "check"
	verbClose verb = "close"
	verbUsage verb = "usage"
)

type request struct {
	Verb     verb
	Workload Workload `json:",omitzero"`
	// Pattern is what to fill the pool with, or what the source of the round to check holds.
	Pattern benchkit.Pattern
	Seed    uint64
}

type reply struct {
	Keys  []ferry.Key
	Usage benchkit.Usage
}
