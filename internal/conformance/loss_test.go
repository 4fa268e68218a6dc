//go:build linux

package conformance

import (
	"testing"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func impatient(cfg *ferry.Config) { cfg.PeerTimeout = shortTimeout }

func TestAKilledPeerIsLostAndOthersDontNotice(t *testing.T) {
	onRoutesAndOps(t, peerRoutes, func(r *rig, op ferry.Op) {
		doomed := r.peer()
		local, remote := r.watchedPair()
		backLocal, backRemote := r.reversed().watchedPair()
		transfer := r.underWay(r.ctx(), endless(op, local, remote))
		startJob.on(r.far, endless(op, backLocal, backRemote))
		other := r.with(spawn(r.T).start(r.config))
		otherLocal, otherRemote := other.watchedPair()
		spared := other.underWay(r.ctx(), endless(op, otherLocal, otherRemote))

		r.far.kill()
		select {
		case <-doomed.Done():
		case <-time.After(2 * time.Second):
			r.Fatal("the peer is not lost within 2 s")
		}
		want(r, transfer.Wait(), ferry.ErrPeerLost)
		r.wantRefusals(doomed, transfer, local, remote, ferry.ErrPeerLost)
		backRemote.close()
		connect.fails(r.near, r.far.Ticket, ferry.ErrUnreachable)

		must(r, awaitProgress(spared))
		other.with(other.far).stillWorks()
	}, longTimeout)
}

func TestALostPeerFreesEverythingWithoutClose(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		mine := r.reversed().remote(4 * mib)
		useAndKill := func(r *rig) {
			theirs := r.remote(4 * mib)
			r.run(between(ferry.Read, mine, theirs))
			r.reversed().run(between(ferry.Read, theirs, mine))
			r.far.kill()
			awaitLoss.fails(r.near, nothing{}, ferry.ErrPeerLost)
		}
		// The first peer makes the agent start what all peers share.
		useAndKill(r)
		second := spawn(r.T).start(r.config)
		before := testkit.Held()
		useAndKill(r.with(second))
		must(r, before.Settle())
	})
}

// The child has the default timeout, so its heartbeats must follow this side's shorter one.
func TestASilentPeerIsLostAndAnIdleOneIsNot(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		silent := r.peer()
		idle := spawn(r.T).start(r.route.config())
		idlePeer := r.near.dial(idle.Ticket)
		local, remote := r.local(mib), r.remote(mib)
		j := between(ferry.Write, local, remote)
		transfer, err := j.transfer(silent)
		must(r, err)

		r.far.stop()
		stopped := time.Now()
		want(r, runToEnd(transfer), ferry.ErrPeerLost)
		// The last heartbeat came some time before the stop.
		if waited := time.Since(stopped); waited < shortTimeout/4 {
			r.Fatalf("lost after only %v", waited)
		}
		r.wantRefusals(silent, transfer, local, remote, ferry.ErrPeerLost)
		time.Sleep(shortTimeout / 4)
		must(r, idlePeer.Err())

		r.far.resume()
		awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
		if r.with(r.far).peer() == silent {
			r.Fatal("Connect gives the lost peer")
		}
		r.run(j)
	}, impatient)
}
