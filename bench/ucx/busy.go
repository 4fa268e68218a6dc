package main

import (
	"context"
	"fmt"
	"path"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

// A busy transfer moves a pool this many times in one list, which makes 10 GB.
const (
	busyPool  = 250_000_000
	busyTimes = 40
)

// A busyCase is the route of a transfer that runs beside small messages.
type busyCase struct {
	route  string
	memory opsbench.Memory
}

var busyCases = []busyCase{
	{"shm/map", opsbench.Alloc}, {"shm/cma", opsbench.Heap}, {"shm/ring", opsbench.Heap}, {"tcp", opsbench.Alloc},
}

func (c busyCase) String() string { return path.Base(c.route) + "-busy" }

func (b *bench) busy(ctx context.Context) (report.Table, error) {
	table := report.Table{
		Title: "Small messages beside a 10 GB transfer",
		Note: fmt.Sprintf("Paced round trips of 8 bytes to the same peer, in ms; one way is half of one. "+
			"Medians of %d turns, except that the count and the worst are over all of them.", b.repeats),
		Columns: []string{"Route", "Transfer", "GB/s", "Round trips", "Median", "Worst", "99%", "Target", "Met", "99% one way"},
	}
	for _, c := range chosen[busyCase](b) {
		for _, test := range []opsbench.Test{opsbench.Write, opsbench.Read} {
			turns := make([]opsbench.Busy, b.repeats)
			err := b.withClient(ctx, c.route, func(client *opsbench.Client) (err error) {
				for i := 0; i < len(turns) && err == nil; i++ {
					turns[i], err = client.Busy(ctx, b.work(test, busyPool, c.memory), busyTimes)
				}
				return err
			})
			if err != nil {
				return table, fmt.Errorf("%s: %w", c, err)
			}
			table.Add(busyRow(test, turns))
		}
	}
	return table, nil
}

func busyRow(test opsbench.Test, turns []opsbench.Busy) []any {
	var routes []string
	var all opsbench.Busy
	for _, turn := range turns {
		routes = append(routes, turn.Route)
		all.RoundTrips, all.Worst = all.RoundTrips+turn.RoundTrips, max(all.Worst, turn.Worst)
	}
	speed := benchkit.MedianOf(turns, func(turn opsbench.Busy) float64 { return turn.GBPerS })
	median := benchkit.MedianOf(turns, func(turn opsbench.Busy) float64 { return benchkit.Milliseconds(turn.Median) })
	p99 := benchkit.MedianOf(turns, func(turn opsbench.Busy) float64 { return benchkit.Milliseconds(turn.P99) })
	row := []any{opsbench.JoinRoutes(routes...), test, speed, all.RoundTrips, median, benchkit.Milliseconds(all.Worst), p99}
	// The whole delay of a round trip may lie in one direction, so its half would flatter.
	target := report.Under(2)
	return append(row, target.Bound(), target.Met(p99), p99/2)
}
