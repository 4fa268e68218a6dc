package grant

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/wire"
)

// Released takes the peer's word that its NIC is through with a revoked region.
func (e *Exports) Released(handle wire.Handle) { e.recalls.end(handle) }

// recallPatience is how long a peer has to give an RDMA key up.
const recallPatience = 500 * time.Millisecond

// recalls are the exports that were withdrawn while the peer had their RDMA keys. Each holds its region
// until the peer has let go, or has lost its pumps for being slow. A key that was deregistered under a
// request would break that request's queue pair, and might by then name other memory.
type recalls struct {
	fence func()

	mu      sync.Mutex
	pending map[wire.Handle]recall
}

type recall struct {
	export *export
	timer  *time.Timer
}

func (r *recalls) await(x *export) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = map[wire.Handle]recall{}
	}
	handle := x.region.Handle()
	r.pending[handle] = recall{x, time.AfterFunc(recallPatience, func() {
		r.fence()
		r.end(handle)
	})}
}

func (r *recalls) end(handle wire.Handle) {
	r.mu.Lock()
	one, ok := r.pending[handle]
	delete(r.pending, handle)
	if r.mu.Unlock(); ok {
		one.timer.Stop()
		one.export.hold.Release()
	}
}

func (r *recalls) endAll() {
	r.mu.Lock()
	handles := slices.Collect(maps.Keys(r.pending))
	r.mu.Unlock()
	for _, handle := range handles {
		r.end(handle)
	}
}
