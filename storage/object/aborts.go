package object

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

// How long a server that doesn't answer an abort holds up a failed run and Bucket.Close, and how
// long the abort goes on trying.
const runPatience, closePatience, abortPatience = time.Second, 5 * time.Second, time.Minute

// aborts looks after the uploads of failed runs.
type aborts struct {
	mu sync.Mutex
	// pending has a channel for each upload, which closes once its outcome is counted.
	pending map[*upload]chan struct{}
	// stalled is when an abort last outlasted runPatience. The runs' other uploads then don't wait
	// in turn.
	stalled time.Time
	left    int
	first   error
}

// start aborts an upload, and waits a moment so that normally it is gone when the run has ended.
func (a *aborts) start(u *upload) {
	u.fail(context.Canceled)
	counted := make(chan struct{})
	a.mu.Lock()
	if a.pending == nil {
		a.pending = map[*upload]chan struct{}{}
	}
	a.pending[u] = counted
	stalled := time.Since(a.stalled) < runPatience/10
	a.mu.Unlock()
	go func() {
		defer close(counted)
		defer u.giveUp()
		defer time.AfterFunc(abortPatience, u.giveUp).Stop()
		<-u.ended
		a.count(u)
	}()
	if stalled {
		return
	}
	select {
	case <-counted:
	case <-time.After(runPatience):
		a.mu.Lock()
		a.stalled = time.Now()
		a.mu.Unlock()
	}
}

func (a *aborts) count(u *upload) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.pending, u)
	if u.left == nil {
		return
	}
	if a.left++; a.first == nil {
		a.first = named(u.key, u.left)
	}
}

// wait ends the pending aborts, and reports those that have failed since it last did.
func (a *aborts) wait() error {
	a.mu.Lock()
	pending := maps.Clone(a.pending)
	a.mu.Unlock()
	defer time.AfterFunc(closePatience, func() {
		for u := range pending {
			u.giveUp()
		}
	}).Stop()
	for _, counted := range pending {
		<-counted
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	left, first := a.left, a.first
	if a.left, a.first = 0, nil; left == 0 {
		return nil
	}
	return fmt.Errorf("the server may still hold the parts of %d failed WRITE(s), such as that of %w", left, first)
}
