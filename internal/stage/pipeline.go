package stage

import (
	"context"
	"errors"
	"sync"

	"github.com/ferry/ferry/internal/fault"
)

// Explains says whether err tells what a store was waiting for when a context ended with that error.
func Explains(err, ended error) bool {
	_, ofStore := errors.AsType[*fault.InRegion](err)
	return ofStore && errors.Is(err, ended)
}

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
		if outcome != nil && (failure == nil || failure == ctx.Err() && Explains(outcome, failure)) { //nolint:errorlint // only a bare one gives way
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
