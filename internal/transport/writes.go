package transport

import (
	"sync"
	"sync/atomic"
)

// Writes tracks what may yet land at a peer, for Flush. Its zero value is ready.
type Writes struct {
	mu      sync.Mutex
	current *Epoch
}

// An Epoch counts the writes that began between two cuts. It also holds one count until it is cut,
// and one until the epoch before it has drained. A nil Epoch counts nothing.
type Epoch struct {
	open    atomic.Int64
	next    *Epoch
	drained chan struct{}
}

func newEpoch(open int64) *Epoch {
	e := &Epoch{drained: make(chan struct{})}
	e.open.Store(open)
	return e
}

// Begin counts a write, until Release.
func (w *Writes) Begin() *Epoch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		w.current = newEpoch(1)
	}
	w.current.Retain()
	return w.current
}

// Cut returns a channel that closes when every write begun so far is over.
func (w *Writes) Cut() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		w.current = newEpoch(1)
	}
	old := w.current
	w.current = newEpoch(2)
	old.next = w.current
	old.Release()
	return old.drained
}

// Retain adds a count. The caller must already have one.
func (e *Epoch) Retain() {
	if e != nil {
		e.open.Add(1)
	}
}

// Release takes a count back.
func (e *Epoch) Release() {
	for e != nil && e.open.Add(-1) == 0 {
		close(e.drained)
		next := e.next
		e.next, e = nil, next // an idle transfer keeps its last epoch, and must not keep all later ones
	}
}
