package engine

import (
	"context"
	"sync"
)

// interrupt ends a run for a cause other than its context. Unlike a context it is reusable, and
// allocates only after it has fired.
type interrupt struct {
	mu    sync.Mutex
	cause error
	fired chan struct{}
	// cancel ends the context that derive made.
	cancel context.CancelFunc
}

func (i *interrupt) reset() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.fired == nil || i.cause != nil {
		i.fired, i.cause = make(chan struct{}), nil
	}
}

func (i *interrupt) fire(cause error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.cause == nil {
		i.cause = cause
		close(i.fired)
		if i.cancel != nil {
			i.cancel()
		}
	}
}

func (i *interrupt) err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.cause
}

// derive returns a context that also ends when the interrupt fires, for the paths that may allocate.
func (i *interrupt) derive(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.cancel = cancel; i.cause != nil {
		cancel()
	}
	return ctx, cancel
}
