package ferry

import "context"

// Reachability says whether a route leads to a peer.
type Reachability struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Route is named as in [Stats].
	Route string
	// Reachable says that it leads to the peer.
	Reachable bool
	// Reason says why it doesn't, and what would mend that.
	Reason string
}

// Routes lists every route. One that reaches the peer may still not reach a given region: see [Peer.Costs]. The
// first call waits for the peer, to try sharing memory or the rails, and may load CUDA's driver.
func (p *Peer) Routes(ctx context.Context) ([]Reachability, error) {
	routes, err := p.core.Routes(ctx)
	if err != nil {
		return nil, p.wrap("routes", err)
	}
	out := make([]Reachability, len(routes))
	for i, r := range routes {
		out[i] = Reachability{Route: r.Route.String(), Reachable: r.Reason == "", Reason: r.Reason}
	}
	return out, nil
}
