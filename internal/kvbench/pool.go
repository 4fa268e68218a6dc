package kvbench

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// A pool is one side's regions.
type pool struct {
	workload Workload
	side     side
	regions  []*ferry.Region
	// mapping backs the regions of Register memory.
	mapping []byte
}

// openPool makes the regions and fills them, which also faults in the pages that rounds use.
func openPool(agent *ferry.Agent, w Workload, s side, content benchkit.Pattern) (*pool, error) {
	p := &pool{workload: w, side: s}
	if err := p.makeRegions(agent); err != nil {
		return nil, errors.Join(err, p.close())
	}
	p.fill(content)
	return p, nil
}

func (p *pool) makeRegions(agent *ferry.Agent) (err error) {
	w, l := p.workload, p.workload.layout(p.side)
	size := l.listed * l.stride
	var private []byte
	switch w.Memory {
	case Alloc:
	case Heap:
		private = make([]byte, w.Regions*size)
	case Register:
		if p.mapping, err = mapPrivate(w.Regions * size); err != nil {
			return fmt.Errorf("mapping %s: %w", byteCount(int64(w.Regions*size)), err)
		}
		private = p.mapping
	default:
		return fmt.Errorf("unknown memory %q", w.Memory)
	}
	for i := range w.Regions {
		var region *ferry.Region
		if w.Memory == Alloc {
			region, err = agent.Alloc(int64(size), &ferry.RegionOptions{Lazy: l.listed > l.used})
		} else {
			region, err = agent.Register(private[i*size:][:size], nil)
		}
		if err != nil {
			return err
		}
		p.regions = append(p.regions, region)
	}
	return nil
}

func (p *pool) keys() []ferry.Key {
	keys := make([]ferry.Key, len(p.regions))
	for i, region := range p.regions {
		keys[i] = region.Key()
	}
	return keys
}

// list numbers one side's blocks, with a strided span for each region.
func (w Workload) list(s side, keys []ferry.Key) (*ferry.List, error) {
	l, spans := w.layout(s), make([]ferry.Span, len(keys))
	for i, key := range keys {
		spans[i] = ferry.Span{Key: key, Len: int64(w.Block), Stride: int64(l.stride), Count: int64(l.listed)}
	}
	return ferry.NewList(spans...)
}

func (p *pool) fill(content benchkit.Pattern) {
	l := p.workload.layout(p.side)
	for i, region := range p.regions {
		content.Fill(region.Bytes()[:l.used*l.stride], i)
	}
}

// close gives the memory back to the system, so that pools in a row don't add up.
func (p *pool) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), benchkit.CloseTimeout)
	defer cancel()
	var failed error
	for _, region := range p.regions {
		if err := region.Close(ctx); failed == nil {
			failed = err
		}
	}
	if failed != nil {
		return failed // a peer may still touch the mapping, so it stays
	}
	if p.mapping != nil {
		failed = unmapPrivate(p.mapping)
	}
	p.regions, p.mapping = nil, nil
	debug.FreeOSMemory()
	return failed
}
