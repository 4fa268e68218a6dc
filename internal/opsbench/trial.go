package opsbench

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// A trial is the near side of one measurement.
type trial struct {
	*end
	far       *benchkit.Caller[request, reply]
	farKeys   []ferry.Key
	mode      mode
	transfers []*ferry.Transfer
	// last is the number of the latest operation.
	last uint64
	tally
}

// A tally sums up the batches since the warm-up.
type tally struct {
	count       uint64
	elapsed     time.Duration
	allocations int64
	routes      []string
	laps        histogram
}

type loop func(context.Context, batch) error

func (t *trial) loop() loop {
	timed := func(run func(context.Context, batch, *histogram) error) loop {
		return func(ctx context.Context, b batch) error {
			t.laps.startLaps()
			return run(ctx, b, &t.laps)
		}
	}
	if t.mode == latency {
		return map[Test]loop{Tag: timed(t.ping), Active: timed(t.call), Write: timed(t.write), Read: timed(t.read), Atomic: timed(t.add)}[t.Test]
	}
	add := func(ctx context.Context, b batch) error { return t.add(ctx, b, nil) }
	return map[Test]loop{Tag: t.sendTagged, Active: t.sendActive, Write: t.transferWindow, Read: t.transferWindow, Atomic: add}[t.Test]
}

// measure warms up with growing batches, which also tell how many operations fill the case's time.
func (t *trial) measure(ctx context.Context) error {
	run, count := t.loop(), uint64(1)
	// The first operation may be slow for setting up a route, so it never ends the warm-up.
	for t.last <= 1 || t.elapsed < t.Time/10 {
		t.tally = tally{}
		if err := t.runBatch(ctx, count, run); err != nil {
			return err
		}
		count = min(t.countFor(t.Time/8), 16*count) + 1
	}
	// In halves, since the pace may change.
	count, t.tally = t.countFor(t.Time/2), tally{}
	for t.elapsed < t.Time*9/10 {
		if err := t.runBatch(ctx, count, run); err != nil {
			return err
		}
		count = min(t.countFor(t.Time-t.elapsed), 2*count)
	}
	return nil
}

// countFor predicts from the tally how many operations take that long.
func (t *trial) countFor(d time.Duration) uint64 {
	return uint64(max(1, float64(t.count)*float64(d)/float64(max(t.elapsed, 1))))
}

// runBatch fills the sources, times the loop, and checks the destinations.
func (t *trial) runBatch(ctx context.Context, count uint64, run loop) error {
	b := batch{Mode: t.mode, First: t.last + 1, Last: t.last + count, Pattern: benchkit.NewPattern()}
	t.last = b.Last
	t.fill(b)
	if _, err := t.far.Call(ctx, request{Verb: verbFill, Batch: b}); err != nil {
		return err
	}
	if err := t.runBothSides(ctx, b, run); err != nil {
		return err
	}
	answer, err := t.far.Call(ctx, request{Verb: verbCheck, Batch: b})
	if err != nil {
		return err
	}
	t.count += count
	t.routes = slices.Concat(t.routes, answer.Routes, t.fetchRoutes())
	for _, transfer := range t.transfers[:min(uint64(len(t.transfers)), count)] {
		t.routes = append(t.routes, transfer.Stats().Route)
	}
	return t.check(b)
}

// runBothSides times the near side's loop. If the far side has one too, the time runs from its
// signal that it is ready to its signal that it has everything.
func (t *trial) runBothSides(ctx context.Context, b batch, run loop) error {
	both, ctx := errgroup.WithContext(ctx)
	var answer reply
	awaitSignal := func() error { return nil }
	if t.Test.twoSided() || t.mode == busy {
		both.Go(func() (err error) {
			answer, err = t.far.Call(ctx, request{Verb: verbRun, Batch: b})
			return err
		})
		awaitSignal = func() error {
			_, err := t.peer.Recv(ctx, signalTag, wholeTag, nil)
			return err
		}
	}
	both.Go(func() error {
		allocations, err := countAllocations(func() error {
			if err := awaitSignal(); err != nil {
				return err
			}
			start := time.Now()
			defer func() { t.elapsed += time.Since(start) }()
			if err := run(ctx, b); err != nil {
				return err
			}
			return awaitSignal()
		})
		t.allocations += allocations
		return err
	})
	err := both.Wait()
	t.allocations += answer.Allocations
	return err
}

// route names every route that the timed operations took.
func (t *trial) route(ctx context.Context) (string, error) {
	switch {
	case t.Test == Atomic:
		return t.atomicRoute(ctx)
	case len(t.routes) == 0:
		return t.peer.MessageStats().Route, nil
	}
	return JoinRoutes(t.routes...), nil
}

// JoinRoutes names each route once, with commas between them. Its arguments may be such lists.
func JoinRoutes(routes ...string) string {
	names := strings.Split(strings.Join(routes, ","), ",")
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}
