package ferry

// A Rail joins one of this host's NICs to one of a peer's. A large transfer is spread over the rails of its
// route by their speeds, and goes on over the others if one dies.
type Rail struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Route is "tcp" or "rdma". Name says which NICs and addresses it joins.
	Route, Name string
	// Up says that the rail is thought to work.
	Up bool
	// Reason says why it isn't.
	Reason string
	// BytesPerSecond is its speed when it was last busy with large chunks, or 0.
	BytesPerSecond float64
	// Bytes counts those of the transfers and large messages that this side has moved over it. Transfers
	// small enough to go as messages are left out.
	Bytes int64
}

// Rails returns the session's rails. There are none within a host.
func (p *Peer) Rails() []Rail {
	var rails []Rail
	for _, r := range p.core.Rails() {
		rails = append(rails, Rail{Route: r.Route, Name: r.Name, Up: r.WhyDown == "", Reason: r.WhyDown, BytesPerSecond: r.BytesPerSecond, Bytes: r.Bytes})
	}
	return rails
}
