package kvbench

import "github.com/ferry/ferry"

// serviceName is that of an empty region, by which a client knows that its requests will be
// understood. It changes when the messages, the pattern or the draw do.
const serviceName = "ferry bench kv, version 1"

type verb string

const (
	verbOpen  verb = "open"
	verbFill  verb = "fill"
	verbCheck verb = "check"
	verbClose verb = "close"
	verbUsage verb = "usage"
)

// A request travels as JSON in a notification, and gets one reply with its Number.
type request struct {
	Number   int
	Verb     verb
	Workload Workload `json:",omitzero"`
	// Pattern is what to fill the pool with, or what the source of the round to check holds.
	Pattern pattern
	Seed    uint64
}

type reply struct {
	Number int
	Error  string
	Keys   []ferry.Key
	Usage  Usage
}
