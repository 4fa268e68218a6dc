package info

import (
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/route"
)

// A Peer is what a new session with another agent shows.
type Peer struct {
	Name   string  `json:"name"`
	Routes []Reach `json:"routes"`
	Rails  []Rail  `json:"rails"`
	Costs  []Cost  `json:"costs"`
}

// A Reach is a route that reaches the peer, or else says why not.
type Reach struct {
	Route     string `json:"route"`
	Reachable bool   `json:"reachable"`
	Reason    string `json:"reason,omitempty"`
}

// A Rail is up, or else says why not.
type Rail struct {
	Route  string `json:"route"`
	Name   string `json:"name"`
	Up     bool   `json:"up"`
	Reason string `json:"reason,omitempty"`
}

// A Sample is a READ between two regions of one sort.
type Sample struct {
	Memory     string `json:"memory"`
	Blocks     int64  `json:"blocks"`
	BlockBytes int64  `json:"block_bytes"`
}

// A Cost is for a route that can carry the sample.
type Cost struct {
	Sample
	Route         string  `json:"route"`
	Seconds       float64 `json:"seconds"`
	MarginSeconds float64 `json:"margin_seconds"`
	Chosen        bool    `json:"chosen"`
}

// shapes are a word, a buffer, and 256 MiB of a cache in three sizes of block.
var shapes = []struct{ blocks, blockBytes int64 }{{1, 64}, {1, 1 << 20}, {1 << 13, 32 << 10}, {1 << 16, 4 << 10}, {1 << 20, 256}}

// AddPeer tries the routes to a peer, and moves no region's bytes.
func (r *Report) AddPeer(ctx context.Context, peer *ferry.Peer) error {
	routes, err := peer.Routes(ctx)
	if err != nil {
		return err
	}
	p := &Peer{Name: peer.Name()}
	for _, shown := range shownRoutes {
		for _, each := range routes {
			if each.Route == shown.String() {
				use := r.explain(each)
				p.Routes = append(p.Routes, Reach{each.Route, use.Usable, use.Reason})
			}
		}
	}
	for _, rail := range peer.Rails() {
		p.Rails = append(p.Rails, Rail{rail.Route, rail.Name, rail.Up, rail.Reason})
	}
	r.Peer = p
	if err := p.addCosts(peer, "alloc", ferry.Memory{Shareable: true, HugePages: true}); err != nil {
		return err
	}
	if err := p.addCosts(peer, "register", ferry.Memory{}); err != nil || !r.hasGPU() {
		return err
	}
	return p.addCosts(peer, "gpu", ferry.Memory{Kind: ferry.GPUMemory})
}

// explain adds this host's lack of a GPU, which a session doesn't know of before a region on one is made.
func (r *Report) explain(found ferry.Reachability) Use {
	for _, own := range r.Routes {
		if found.Reachable && own.Route == found.Route && own.Route == route.IPC.String() {
			return own.Use
		}
	}
	return unless(found.Reason)
}

func (r *Report) hasGPU() bool { return len(r.GPUs) > 0 && r.GPUs[0].Usable }

func (p *Peer) addCosts(peer *ferry.Peer, name string, memory ferry.Memory) error {
	memory.Prepared = true
	for _, shape := range shapes {
		costs, err := peer.Costs(ferry.Query{Blocks: shape.blocks, BlockSize: shape.blockBytes, Local: memory, Remote: memory})
		if err != nil {
			return err
		}
		for _, c := range costs {
			if c.Reason == "" {
				p.Costs = append(p.Costs, Cost{Sample{name, shape.blocks, shape.blockBytes}, c.Route, c.Duration.Seconds(), c.Margin.Seconds(), c.Chosen})
			}
		}
	}
	return nil
}
