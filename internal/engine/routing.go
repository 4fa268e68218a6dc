package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/topo"
	"github.com/ferry/ferry/internal/wire"
)

// routing is what a peer needs to choose its transfers' routes.
type routing struct {
	costs   *route.Model
	overlap overlap
	// fallsTold has each route.Fall that was logged.
	fallsTold sync.Map
}

// Routes gives each route with the reason against it, which is empty for one that works. On one host it
// first tries sharing memory and TCP, and otherwise the rails, unless a transfer has.
func (p *Peer) Routes(ctx context.Context) ([]route.Rejection, error) {
	if err := p.usable(ctx); err != nil {
		return nil, err
	}
	if p.routes.Allows(route.Map) || p.routes.Allows(route.CMA) {
		if _, err := p.remote.imports.LeaseAt(ctx, 0); err != nil {
			return nil, err
		}
	}
	if p.remote != nil {
		if err := cmp.Or(p.remote.tryRails(ctx), ctx.Err()); err != nil {
			return nil, err
		}
	}
	var routes []route.Rejection
	for r := range route.IPC + 1 {
		routes = append(routes, route.Rejection{Route: r, Reason: p.costs.WhyNot(r)})
	}
	for _, found := range p.foundAgainst() {
		routes[found.Route] = found
	}
	if p.routes.Local && p.routes.Allows(route.TCP) {
		if routes[route.TCP].Reason = p.remote.whyNoLocalTCP(ctx); ctx.Err() != nil || p.Err() != nil {
			return nil, cmp.Or(p.Err(), ctx.Err())
		}
	}
	if ipc := &routes[route.IPC]; ipc.Reason == "" {
		ipc.Reason = p.agent.regions.GPUs.WhyNone()
	}
	return routes, nil
}

// whyNoLocalTCP tries a connection, since agents that share a folder may share no network.
func (r *remote) whyNoLocalTCP(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, _, err := r.session.OpenLane(ctx, wire.StreamLane)
	switch {
	case errors.Is(err, fault.ErrLimit):
		return err.Error()
	case err != nil:
		return "no connection can be made, so check Listen and Advertise at the agent that was dialled: " + err.Error()
	}
	conn.Close()
	return ""
}

// Costs answers a query with what is known now.
func (p *Peer) Costs(q route.Query) ([]route.Answer, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p.costs.Ask(q, p.foundAgainst()), nil
}

// foundAgainst has the reasons that hold for all regions, against routes that the session allows.
func (p *Peer) foundAgainst() (found []route.Rejection) {
	if p.remote == nil {
		return nil
	}
	add := func(r route.Route, why string) {
		if why != "" && p.routes.Allows(r) {
			found = append(found, route.Rejection{Route: r, Reason: why})
		}
	}
	whyNoSharing := p.remote.imports.WhyNoSharing()
	add(route.Map, whyNoSharing)
	add(route.CMA, p.remote.imports.WhyNoCMA())
	if p.agent.cfg.cuda == nil {
		whyNoSharing = "this agent's Config.Drivers has no driver for it; add cuda.New(nil)"
	}
	add(route.IPC, whyNoSharing)
	return found
}

// newJob describes a transfer to the cost model.
func (t *Transfer) newJob(barred route.Set) route.Job {
	small := func(r *region.Region) bool { return r.Kind != wire.Shared || r.Lazy }
	return route.Job{
		Load: route.Load{Blocks: t.plan.Blocks, Bytes: t.plan.Bytes}, Op: t.op, Barred: barred,
		FromStore: t.local.staged, Local: route.Traits{Huge: !slices.ContainsFunc(t.local.all, small)},
	}
}

// distanceToOwn is how far a copy by a GPU has to reach. One by the processor is moved near its memory.
func (t *Transfer) distanceToOwn(target *region.Region) topo.Distance {
	if t.local.device == nil && target.GPU == nil {
		return topo.Unknown
	}
	return topo.Between(t.local.all[0].Place(), target.Place())
}

// noteFalls finds the slower routes that a binding was driven to, and tells of each sort once for the peer.
func (t *Transfer) noteFalls(b *binding) {
	p := t.peer
	if fall := (route.Fall{From: route.AllRails, To: route.RDMA}); b.pinned.whyFewer != "" && b.routes.Has(route.RDMA) {
		b.falls = append(b.falls, fall)
		p.tellOf(fall, b.pinned.whyFewer)
	}
	for i := range b.choices {
		fall, why := p.costs.Fallen(&b.choices[i], &t.demand)
		if why == "" || slices.Contains(b.falls, fall) {
			continue
		}
		b.falls = append(b.falls, fall)
		p.tellOf(fall, why)
	}
}

func (p *Peer) tellOf(fall route.Fall, why string) {
	if _, told := p.fallsTold.LoadOrStore(fall, nil); !told {
		p.agent.cfg.Logger.Warn("slower route taken", "peer", p.name, "from", fall.From.String(), "to", fall.To.String(), "reason", why)
	}
}

// reviewEvery spaces the runs before which a transfer asks whether its routes are still the cheapest.
const reviewEvery = 16

// dropOutdated makes the next run choose again, if it might choose otherwise. No run is going.
func (t *Transfer) dropOutdated() {
	if b := t.bound.Load(); b != nil && t.outdated(b) {
		t.bound.Store(nil)
	}
}

func (t *Transfer) outdated(b *binding) bool {
	if b.generation != t.peer.costs.Generation() || b.spoilt != nil && b.spoilt.Overdue() {
		return true
	}
	for i := 0; i < len(b.choices) && t.ended%reviewEvery == 0; i++ {
		if now, _ := t.peer.costs.Choose(&b.choices[i].Target, &t.demand); now != b.choices[i].Route {
			return true
		}
	}
	return false
}
