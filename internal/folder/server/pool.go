package server

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// maxBuffers bounds the memory for file data, however many readers there are.
const maxBuffers = 32

// A pool makes slot-sized buffers on demand, and hands out first the one that is warmest in the cache.
type pool struct {
	agent *ferry.Agent
	turns *semaphore.Weighted

	mu   sync.Mutex
	free []*ferry.Region
}

func newPool(agent *ferry.Agent) *pool {
	return &pool{agent: agent, turns: semaphore.NewWeighted(maxBuffers)}
}

func (p *pool) take(ctx context.Context) (*ferry.Region, error) {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.free) - 1; last >= 0 {
		buffer := p.free[last]
		p.free = p.free[:last]
		return buffer, nil
	}
	buffer, err := p.agent.Register(make([]byte, protocol.SlotSize), &ferry.RegionOptions{Prot: ferry.LocalRead})
	if err != nil {
		p.turns.Release(1)
	}
	return buffer, err
}

func (p *pool) give(buffer *ferry.Region) {
	p.mu.Lock()
	p.free = append(p.free, buffer)
	p.mu.Unlock()
	p.turns.Release(1)
}
