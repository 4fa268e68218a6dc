package meter

import (
	"maps"
	"sync"
)

// Rare counts events that are rare enough for a lock of their own. The zero value is ready.
type Rare[Sort comparable] struct {
	mu     sync.Mutex
	counts map[Sort]int64
}

// Add counts one.
func (r *Rare[Sort]) Add(sort Sort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[Sort]int64{}
	}
	r.counts[sort]++
}

// Counts returns a copy.
func (r *Rare[Sort]) Counts() map[Sort]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}
