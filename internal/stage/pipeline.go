package stage

import (
	"context"
	"sync"
)

// Pipeline calls move for each step of a schedule, from up to depth goroutines, so that the stores'
// work overlaps the route's. It returns the first error, once every call has returned.
func Pipeline(ctx context.Context, schedule *Schedule, depth int, move func(context.Context, *Step) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	var others sync.WaitGroup
	var failure error
	var work func()
	claim := func(step *Step, outcome error) bool {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil && outcome == nil && !schedule.ended() {
			outcome = ctx.Err()
		}
		if failure == nil && outcome != nil {
			failure = outcome
			cancel()
		}
		if failure != nil || schedule.ended() {
			return false
		}
		if schedule.next(step); depth > 1 && !schedule.ended() {
			depth--
			others.Go(work)
		}
		return true
	}
	work = func() {
		var step Step
		for more := claim(&step, nil); more; {
			more = claim(&step, move(ctx, &step))
		}
	}
	work()
	others.Wait()
	return failure
}
