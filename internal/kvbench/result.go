package kvbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// A Result holds the medians of one workload's rounds in one direction.
type Result struct {
	Shape      string  `json:"shape"`
	Op         string  `json:"op"`
	Memory     Memory  `json:"memory"`
	Route      string  `json:"route"`
	Regions    int     `json:"regions"`
	Blocks     int     `json:"blocks"`
	BlockBytes int     `json:"block_bytes"`
	ListBlocks int     `json:"list_blocks"`
	Rounds     int     `json:"rounds"`
	GBPerS     float64 `json:"gb_per_s"`
	BlockedMs  float64 `json:"blocked_ms"`
}

// Run measures a workload in each direction, after a round that isn't counted, and reports each
// result as it comes.
func (c *Client) Run(ctx context.Context, w Workload, ops []ferry.Op, rounds int, report func(Result) error) error {
	return c.With(ctx, w, func(cache *Cache) error {
		if err := cache.Prepare(ctx); err != nil {
			return err
		}
		for _, op := range ops {
			timings, err := cache.Measure(ctx, op, 1+rounds)
			if err == nil {
				err = report(w.Summarize(op, timings[1:]))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// With opens a cache, uses it and closes it.
func (c *Client) With(ctx context.Context, w Workload, use func(*Cache) error) error {
	cache, err := c.Open(ctx, w)
	if err == nil {
		err = cmp.Or(use(cache), cache.Close(ctx))
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("shape %s in %s memory: %w", w.Name, w.Memory, err)
	}
	return err
}

// Summarize takes the medians of at least one round.
func (w Workload) Summarize(op ferry.Op, timings []Timing) Result {
	var elapsed, blocked []time.Duration
	var routes []string
	for _, t := range timings {
		elapsed, blocked = append(elapsed, t.Elapsed), append(blocked, t.Blocked)
		if !slices.Contains(routes, t.Route) {
			routes = append(routes, t.Route)
		}
	}
	return Result{
		Shape: w.Name, Op: op.String(), Memory: w.Memory, Route: strings.Join(routes, ","),
		Regions: w.Regions, Blocks: w.Blocks(), BlockBytes: w.Block, ListBlocks: w.ListBlocks(),
		Rounds: len(timings),
		// A coarse clock can read 0 for a small round, and JSON has no infinity.
		GBPerS:    float64(w.Bytes()) / float64(max(benchkit.Median(elapsed), 1)),
		BlockedMs: benchkit.Milliseconds(benchkit.Median(blocked)),
	}
}
