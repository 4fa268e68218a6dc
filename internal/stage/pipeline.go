package stage

import (
	"context"
	"sync"

	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/wire"
)

// Depth is how many batches of one run are under way at once, each with at most one buffer.
const Depth = 8

// Pipeline calls step for each batch of a plan, from up to depth goroutines, so that the stores'
// work overlaps the route's. With a depth of 1 the batches come in order. It returns the first
// error, once every step has returned.
func Pipeline(ctx context.Context, p *plan.Plan, depth int, step func(context.Context, *plan.Batch) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	var next int64
	var failure error
	claim := func(outcome error) (from, to int64) {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil && outcome == nil && next < p.Bytes {
			outcome = ctx.Err()
		}
		if failure == nil && outcome != nil {
			failure = outcome
			cancel()
		}
		if from = next; failure == nil && from < p.Bytes {
			next = p.Cut(from, wire.MaxChunkBytes, wire.MaxChunkExtents)
		}
		return from, next
	}
	work := func() {
		var batch plan.Batch
		for from, to := claim(nil); from < to; {
			p.Fill(&batch, from, to, nil)
			from, to = claim(step(ctx, &batch))
		}
	}
	var others sync.WaitGroup
	for range min(int64(depth-1), max((p.Bytes-1)/wire.MaxChunkBytes, (p.Blocks-1)/wire.MaxChunkExtents)) {
		others.Go(work)
	}
	work()
	others.Wait()
	return failure
}
