package ferry

import (
	"cmp"
	"slices"
	"time"
)

// Metrics are an agent's numbers, summed over its peers. Package metrics gives them to Prometheus, and
// docs/metrics.md has all the names.
type Metrics struct {
	_ struct{}

	// Peers are the live sessions, and Regions the open ones.
	Peers, Regions int
	// Queues has the number of things that wait or run, by the queue's name.
	Queues map[string]int
	// Traffic counts from the agent's start. A sort appears with its first case.
	Traffic []TrafficCount
	// Failures counts errors in the same way.
	Failures []FailureCount
	// Fallbacks counts the changes of route in the same way.
	Fallbacks []FallbackCount
}

// A TrafficCount counts the operations of one sort that have succeeded.
type TrafficCount struct {
	_ struct{}

	// Op and Route are as in an [Error]. Direction is "in" or "out", as this agent sees the bytes go.
	Op, Direction, Route string
	// Storage says that a store was at either end.
	Storage bool
	// Operations is their number, and Bytes the sum of their lengths.
	Operations, Bytes int64
	// Durations is nil if the sort is not timed. Element i counts the operations that took longer than
	// those before it and at most 2^i µs, and the last one all the rest.
	Durations []int64
	// Elapsed is the sum of the durations.
	Elapsed time.Duration
}

// A FailureCount counts the errors of one sort.
type FailureCount struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Op and Route are as in an [Error]. Kind is such as "peer_lost" for [ErrPeerLost].
	Op, Route, Kind string
	// Count is from the agent's start.
	Count int64
}

// A FallbackCount counts the runs that succeeded on one route because a faster one had failed.
type FallbackCount struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// From is the route that failed, and To the one taken.
	From, To string
	// Count is from the agent's start.
	Count int64
}

// Metrics reads the agent's numbers, also after Close. It takes time for each peer.
func (a *Agent) Metrics() Metrics {
	core := a.core.Measure()
	q := core.Queues
	m := Metrics{Peers: core.Peers, Regions: core.Regions, Queues: map[string]int{
		"transfers": q.Transfers, "notifications": q.Notifications, "messages": q.Messages,
		"receives": q.Receives, "sends": q.Sends, "handlers": q.Handlers,
	}}
	for _, e := range core.Traffic {
		t := TrafficCount{
			Op: e.Op.String(), Direction: e.Op.Direction(), Route: e.Routes.String(), Storage: e.Storage,
			Operations: e.Ops, Bytes: e.Bytes, Elapsed: e.Elapsed,
		}
		if slices.Max(e.Durations[:]) > 0 {
			t.Durations = e.Durations[:]
		}
		m.Traffic = append(m.Traffic, t)
	}
	for sort, count := range core.Failures {
		m.Failures = append(m.Failures, FailureCount{Op: sort.Op, Route: sort.Routes.String(), Kind: sort.Kind, Count: count})
	}
	for fall, count := range core.Falls {
		m.Fallbacks = append(m.Fallbacks, FallbackCount{From: fall.From.String(), To: fall.To.String(), Count: count})
	}
	slices.SortFunc(m.Fallbacks, func(a, b FallbackCount) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	slices.SortStableFunc(m.Traffic, func(a, b TrafficCount) int { return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Route, b.Route)) })
	slices.SortFunc(m.Failures, func(a, b FailureCount) int {
		return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Kind, b.Kind))
	})
	return m
}
