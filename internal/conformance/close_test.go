//go:build linux

package conformance

import (
	"strconv"
	"testing"

	"github.com/ferry/ferry"
)

// wantRefusals checks that nothing works on a session that has ended.
func (r *rig) wantRefusals(peer *ferry.Peer, earlier *ferry.Transfer, local, remote *area, kind error) {
	r.Helper()
	if !isClosed(peer.Done()) {
		r.Fatal("Done is still open")
	}
	list, err := ferry.NewList(remote.whole())
	must(r, err)
	_, lookupErr := peer.Lookup(r.ctx(), "any")
	for name, err := range map[string]error{
		"Err":     peer.Err(),
		"Post":    runToEnd(earlier),
		"Read":    peer.Read(r.ctx(), local.whole(), remote.whole()),
		"Write":   peer.Write(r.ctx(), local.whole(), remote.whole()),
		"Notify":  peer.Notify(r.ctx(), []byte("late")),
		"Flush":   peer.Flush(r.ctx()),
		"Prepare": peer.Prepare(r.ctx(), list),
		"Lookup":  lookupErr,
	} {
		r.Log(name)
		want(r, err, kind)
	}
}

func TestClosingAPeerEndsOperationsOnBothSides(t *testing.T) {
	onRoutesAndOps(t, peerRoutes, func(r *rig, op ferry.Op) {
		local, remote := r.watchedPair()
		backLocal, backRemote := r.reversed().watchedPair()
		transfer := r.underWay(r.ctx(), endless(op, local, remote))
		startJob.on(r.far, endless(op, backLocal, backRemote))
		closed := r.peer()
		must(r, closed.Err())

		must(r, closed.Close())
		want(r, transfer.Wait(), ferry.ErrClosed)
		awaitJob.fails(r.far, nothing{}, ferry.ErrPeerLost)
		awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
		r.wantRefusals(closed, transfer, local, remote, ferry.ErrClosed)
		must(r, closed.Close())
		if knowsPeer.on(r.near, r.far.Name) || knowsPeer.on(r.far, r.near.Name) {
			r.Fatal("Agent.Peer still gives the session")
		}

		// Once there is a new session nothing from the old one can land, and the keys still work.
		if r.with(r.far).peer() == closed {
			r.Fatal("Connect gives the closed peer")
		}
		for _, a := range []*area{local, remote, backLocal, backRemote} {
			a.refill()
		}
		r.run(between(op, local, remote))
		r.reversed().run(between(op, backLocal, backRemote))
	})
}

func TestClosingAnAgentEndsItsOperations(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		local, remote := r.watchedPair()
		agent, ctx := r.near.agent, r.ctx()
		transfer := r.underWay(ctx, endless(op, local, remote))
		receiving := make(chan error, 1)
		go func() {
			_, err := agent.NextNotification(ctx)
			receiving <- err
		}()

		must(r, agent.Close())
		wantRevoked(local, remote, func() { want(r, transfer.Wait(), ferry.ErrClosed) })
		want(r, <-receiving, ferry.ErrClosed)
		r.wantRefusals(r.peer(), transfer, local, remote, ferry.ErrClosed)
		connect.fails(r.near, r.far.Ticket, ferry.ErrClosed)
		for _, m := range []medium{allocated, heap, stored} {
			makeRegion.fails(r.near, spec{Medium: m, Size: 1}, ferry.ErrClosed)
		}
		if r.route != selfRoute {
			awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
		}
	})
}

func TestClosingAnAgentRevokesItsRegions(t *testing.T) {
	onRoutesAndOps(t, peerRoutes, func(r *rig, op ferry.Op) {
		local, remote := r.watchedPair()
		kept := r.far.make(spec{Medium: allocated, Size: kib})
		transfer := r.underWay(r.ctx(), endless(op, local, remote))
		closeAgent.on(r.far, nothing{})
		wantRevoked(remote, local, func() { wantEither(r, transfer.Wait(), ferry.ErrPeerLost, ferry.ErrStale) })
		awaitLoss.fails(r.near, nothing{}, ferry.ErrPeerLost)
		kept.verify()
		connect.fails(r.near, r.far.Ticket, ferry.ErrUnreachable)
	})
}

func TestClosingSendsWhatIsQueued(t *testing.T) {
	for name, closer := range map[string]func(*rig) error{
		"peer":  func(r *rig) error { return r.peer().Close() },
		"agent": func(r *rig) error { return r.near.agent.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, peerRoutes, func(r *rig) {
				const count = 100
				message := func(i int) string { return strconv.Itoa(i) + string(make([]byte, 30*kib)) }
				ctx := r.ctx()
				for i := range count {
					must(r, r.peer().Notify(ctx, []byte(message(i))))
				}
				must(r, closer(r))
				awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
				for i := range count {
					if got := tryNotification.on(r.far, nothing{}); got != message(i) {
						r.Fatalf("notification %d is %.8q", i, got)
					}
				}
			})
		})
	}
}

func TestClosingDoesNotWaitForAStoppedPeer(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.far.stop()
		must(r, r.peer().Notify(r.ctx(), []byte("last")))
		closed := make(chan error, 1)
		go func() { closed <- r.near.agent.Close() }()
		select {
		case err := <-closed:
			must(r, err)
		case <-r.ctx().Done():
			r.Error("Close waits for the PeerTimeout")
		}
		r.far.resume()
		awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
		if got := tryNotification.on(r.far, nothing{}); got != "last" {
			r.Fatalf("the notification is %q", got)
		}
	}, func(cfg *ferry.Config) { cfg.PeerTimeout = 10 * patience })
}

func TestClosingSelfDoesNothing(t *testing.T) {
	r := newRig(t, selfRoute)
	must(t, r.peer().Close())
	must(t, r.peer().Err())
	r.stillWorks()
}
