package object

import (
	"context"
	"math/bits"
	"sync"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/storage/object/internal/service"
)

const (
	// budgetBytes bounds the parts of all of a Bucket's WRITEs. A part counts for at most half of it,
	// so that even the largest can fill while another is sent.
	budgetBytes = 512 << 20
	// jamPatience is how long a WRITE waits while half-filled parts hold the whole budget.
	jamPatience = 10 * time.Second
)

// buffers lends out the memory for parts, within a budget. Waiting for one is safe because the core
// deals out one object after another, so a part that has been begun gets filled. The exception is a
// transfer with more blocks than the core sorts at once, spread over many objects: that would wait
// for ever, and is refused.
type buffers struct {
	patience time.Duration
	// turn is held by the taker at the head of the queue.
	turn chan struct{}
	// freed tells that taker to look again.
	freed chan struct{}

	mu   sync.Mutex
	free int64
	// full counts the buffers that are with the server, and so will come back.
	full  int
	pools map[int64]*sync.Pool
}

func newBuffers() *buffers {
	return &buffers{
		patience: jamPatience, free: budgetBytes, pools: map[int64]*sync.Pool{},
		turn: make(chan struct{}, 1), freed: make(chan struct{}, 1),
	}
}

type buffer struct {
	data   []byte
	owner  *buffers
	pool   *sync.Pool
	isFull bool
}

func capacityFor(size int64) int64 {
	if size > service.PartBytes {
		return service.ScaledPart(size, 1)
	}
	return 1 << bits.Len64(uint64(size-1))
}

func cost(capacity int64) int64 { return min(capacity, budgetBytes/2) }

func (b *buffers) take(ctx context.Context, size int64) (*buffer, error) {
	capacity := capacityFor(size)
	pool, err := b.reserve(ctx, capacity)
	if err != nil {
		return nil, err
	}
	part, _ := pool.Get().(*buffer)
	if part == nil {
		part = &buffer{data: make([]byte, capacity), owner: b, pool: pool}
	}
	part.data, part.isFull = part.data[:size], false
	return part, nil
}

func (b *buffers) reserve(ctx context.Context, capacity int64) (*sync.Pool, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, waiting(ctx)
	}
	for waited := false; ; {
		pool, moving := b.tryReserve(capacity)
		if pool != nil {
			return pool, nil
		}
		if waited && !moving {
			return nil, fault.New(ferry.ErrLimit, "other half-written objects hold all %d MiB of the bucket's buffers: "+
				"list each object's blocks together, or write fewer objects at once", budgetBytes>>20)
		}
		select {
		case <-b.freed:
			waited = false
		case <-time.After(b.patience):
			waited = true
		case <-ctx.Done():
			return nil, waiting(ctx)
		}
	}
}

// tryReserve returns nil if the budget is short, and says whether any of it is sure to come back.
func (b *buffers) tryReserve(capacity int64) (pool *sync.Pool, moving bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.free < cost(capacity) {
		return nil, b.full > 0
	}
	b.free -= cost(capacity)
	if b.pools[capacity] == nil {
		b.pools[capacity] = new(sync.Pool)
	}
	return b.pools[capacity], true
}

// full notes that the part waits for no more pieces.
func (p *buffer) full() {
	p.owner.mu.Lock()
	defer p.owner.mu.Unlock()
	p.isFull = true
	p.owner.full++
}

// release gives the part back. After a failed request an SDK may still be reading it, so it is not reused.
func (p *buffer) release(reuse bool) {
	b := p.owner
	b.mu.Lock()
	if b.free += cost(int64(cap(p.data))); p.isFull {
		b.full--
	}
	b.mu.Unlock()
	if reuse {
		p.pool.Put(p)
	}
	select {
	case b.freed <- struct{}{}:
	default:
	}
}
