package main

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/opsbench"
)

// An allocationCase is the transport over which small messages are counted.
type allocationCase string

var allocationCases = []allocationCase{"shm", "tcp"}

func (c allocationCase) String() string { return string(c) + "-allocations" }

// noAllocations leaves room for the benchmark's own requests, and for heartbeats.
var noAllocations = report.Under(0.01)

func (b *bench) allocations(ctx context.Context) (report.Table, error) {
	table := report.Table{
		Title: "Allocations",
		Note: "Heap allocations of both processes together, for each 8-byte Send with its Recv. " +
			"The benchmark's own requests add a few dozen to a whole run.",
		Columns: []string{"Route", "Pattern", "Messages", "Allocations", "Target", "Met"},
	}
	add := func(pattern string, r opsbench.Run) {
		table.Add(r.Route, pattern, r.Operations, noAllocations.Judge(r.Allocations))
	}
	for _, c := range chosen[allocationCase](b) {
		err := b.withClient(ctx, string(c), func(client *opsbench.Client) error {
			result, err := client.Measure(ctx, b.work(opsbench.Tag, small, opsbench.Heap))
			add("ping-pong", result.Latency.Run)
			add("one way", result.Throughput.Run)
			return err
		})
		if err != nil {
			return table, fmt.Errorf("%s: %w", c, err)
		}
	}
	return table, nil
}
