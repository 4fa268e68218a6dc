package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/wire"
)

// Measures is behind ferry.Metrics.
type Measures struct {
	Peers, Regions int
	Queues         meter.Queues
	Traffic        meter.Table
	Failures       map[meter.Failure]int64
	Falls          map[route.Fall]int64
}

// history keeps the traffic of peers that have gone, so that no counter ever falls.
type history struct {
	// mu is held through a reading, in which no peer may be counted twice or not at all.
	mu      sync.Mutex
	traffic meter.Table
	falls   meter.Rare[route.Fall]
}

// Measure reads all the agent's numbers.
func (a *Agent) Measure() Measures {
	m := Measures{Regions: a.regions.Len(), Failures: a.hub.Failures.Counts(), Falls: a.history.falls.Counts()}
	m.Queues.Notifications = a.inbox.Len()
	a.hub.Measure(&m.Queues)
	a.history.mu.Lock()
	defer a.history.mu.Unlock()
	m.Traffic.AddTable(a.history.traffic)
	a.self.measure(&m.Traffic, &m.Queues)
	a.mu.Lock()
	peers := slices.Collect(maps.Keys(a.metered))
	a.mu.Unlock()
	for _, p := range peers {
		if p.measure(&m.Traffic, &m.Queues); p.Err() == nil {
			m.Peers++
		}
	}
	return m
}

// retire is for a peer whose numbers can't change any more.
func (a *Agent) retire(p *Peer) {
	a.history.mu.Lock()
	defer a.history.mu.Unlock()
	p.measure(&a.history.traffic, &meter.Queues{})
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.metered, p)
}

func (p *Peer) measure(traffic *meter.Table, queues *meter.Queues) {
	via := p.routes.ForMessages()
	p.runs.Inspect(func(holds hold.Users) {
		traffic.AddTable(p.transfers)
		for user := range holds {
			if _, isRun := user.(*run); isRun {
				queues.Transfers++
			}
		}
	})
	p.channel.Measure(via, traffic, queues, func() {
		if p.remote != nil {
			traffic.AddTable(p.remote.packetsServed)
		}
	})
	p.notifying.Lock()
	traffic.AddCount(meter.Notify, via, p.notified)
	p.notifying.Unlock()
	if p.remote != nil {
		traffic.AddCount(meter.Atomic, route.Map, meter.Count{Ops: p.remote.imports.MappedAtomics()})
	} else {
		traffic.AddCount(meter.Atomic, route.Self, meter.Count{Ops: p.ownAtomics.Load()})
	}
	p.fetches.mu.Lock()
	traffic.AddTable(p.fetches.byRoute)
	p.fetches.mu.Unlock()
	p.tally.mu.Lock()
	defer p.tally.mu.Unlock()
	traffic.AddTable(p.tally.table)
}

// tally is for the operations beside which a lock costs nothing.
type tally struct {
	mu    sync.Mutex
	table meter.Table
}

func (t *tally) add(op meter.Op, via route.Route, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.table.At(meter.Key{Op: op, Routes: 1 << via}).Add(bytes)
}

// servedPacket runs under the hub's lock.
func (r *remote) servedPacket(op wire.Op, bytes int64) {
	r.packetsServed.At(meter.Key{Op: meter.Served(op), Routes: 1 << r.peer.routes.ForMessages()}).Add(bytes)
}

// Staged implements grant.Witness.
func (r *remote) Staged(op wire.Op, bytes int64, took time.Duration) {
	t := &r.peer.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	t.table.At(meter.Key{Op: meter.Served(op), Routes: 1 << r.laneRoute(), Storage: true}).AddTimed(bytes, took)
}

// Failed implements grant.Witness.
func (r *remote) Failed(op wire.Op, err error) {
	r.peer.agent.hub.Failures.Add(meter.Served(op).String(), 1<<r.laneRoute(), err)
	r.peer.logFailure(meter.Served(op), 1<<r.laneRoute(), err)
}

// laneRoute is the one on which the peer's chunks come.
func (r *remote) laneRoute() route.Route {
	switch {
	case r.paths != nil:
		return route.RDMA
	case r.peer.routes.Allows(route.Ring):
		return route.Ring
	}
	return route.TCP
}

func (p *Peer) logFailure(op meter.Op, routes route.Set, err error) {
	level := slog.LevelWarn
	if errors.Is(err, context.Canceled) || p.Err() != nil { // asked for, or told once for the whole session
		level = slog.LevelDebug
	}
	p.agent.cfg.Logger.Log(context.Background(), level, "transfer failed", "peer", p.name, "op", op.String(), "route", routes.String(), "error", err)
}
