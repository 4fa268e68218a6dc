package engine

import (
	"cmp"
	"sync"

	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/route"
)

// fetches counts a peer's large messages.
type fetches struct {
	mu      sync.Mutex
	byRoute meter.Table
	last    route.Route
	target  route.Target
}

func (f *fetches) count(taken route.Route, target route.Target, size int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byRoute.At(meter.Key{Op: meter.Receive, Routes: 1 << taken}).Add(int64(size))
	f.last, f.target = taken, target
}

// MessageStats is behind ferry.MessageStats.
type MessageStats struct {
	Route    string
	Fetched  map[string]int64
	Rejected []route.Rejection
}

// linkRoute is the one that small messages take now.
func (p *Peer) linkRoute() route.Route {
	if p.remote != nil && p.remote.linker.fallen.Load() {
		return route.TCP
	}
	return p.routes.ForMessages()
}

// MessageStats describes the session's messages.
func (p *Peer) MessageStats() MessageStats {
	s := MessageStats{Route: p.linkRoute().String(), Fetched: map[string]int64{}}
	f := &p.fetches
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.byRoute {
		s.Fetched[e.Routes.String()] = e.Ops
	}
	if len(f.byRoute) > 0 {
		s.Rejected = p.routes.ExplainFetch(f.last, f.target)
	}
	for i, r := range s.Rejected {
		if r.Route == route.RDMA && p.routes.Allows(route.RDMA) {
			s.Rejected[i].Reason = cmp.Or(p.costs.WhyNot(route.RDMA), "its paths were down")
		}
	}
	return s
}
