//go:build linux

package conformance

import (
	"path/filepath"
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

// leaksNothingToALostPeer counts around a second peer, since the first makes the agent start what all peers share.
func (r *rig) leaksNothingToALostPeer(use func(*rig)) {
	useAndKill := func(r *rig) {
		use(r)
		r.far.kill()
		awaitLoss.fails(r.near, nothing{}, ferry.ErrPeerLost)
	}
	useAndKill(r)
	second := spawn(r.T).start(r.config)
	before := testkit.Held()
	useAndKill(r.with(second))
	must(r, before.Settle())
}

func TestALostPeerFreesEverythingWithoutClose(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		mine := r.reversed().remote(4 * mib)
		r.leaksNothingToALostPeer(func(r *rig) {
			theirs := r.remote(4 * mib)
			r.run(between(ferry.Read, mine, theirs))
			r.reversed().run(between(ferry.Read, theirs, mine))
		})
	})
}

// The children have the default timeout, so their heartbeats must follow this side's shorter one.
// All routes wait together, to save time.
func TestSilentPeersAreLostAndIdleOnesAreNot(t *testing.T) {
	base := newRig(t, selfRoute, impatient)
	type silence struct {
		*rig
		idle, silent  *ferry.Peer
		local, remote *area
		transfer      *ferry.Transfer
	}
	var silences []*silence
	for _, route := range availableRoutes(t, peerRoutes) {
		s := &silence{idle: base.with(spawn(t).start(route.config())).peer()}
		s.rig = (&rig{T: t, route: route, near: base.near}).with(spawn(t).start(route.config()))
		s.silent, s.local, s.remote = s.peer(), s.rig.local(mib), s.rig.remote(mib)
		s.transfer = s.rig.transfer(between(ferry.Write, s.local, s.remote))
		silences = append(silences, s)
	}
	for _, s := range silences {
		s.far.stop()
		must(t, s.transfer.Post(s.ctx()))
	}

	for _, s := range silences {
		want(t, s.transfer.Wait(), ferry.ErrPeerLost)
		// The last heartbeat came some time before the stop.
		if waited := s.transfer.Stats().Elapsed; waited < shortTimeout/4 {
			t.Fatalf("on %s the peer is lost after only %v", s.route.name, waited)
		}
		s.wantRefusals(s.silent, s.transfer, s.local, s.remote, ferry.ErrPeerLost)
	}
	time.Sleep(shortTimeout / 4)
	for _, s := range silences {
		must(t, s.idle.Err())
		s.far.resume()
		awaitLoss.fails(s.far, nothing{}, ferry.ErrPeerLost)
		if s.with(s.far).peer() == s.silent {
			t.Fatal("Connect gives the lost peer")
		}
		s.run(between(ferry.Write, s.local, s.remote))
	}
}

func TestAKilledAgentLeavesNoFiles(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		folder := r.TempDir()
		// NVIDIA's driver would keep the compiled kernel in ~/.nv.
		r = r.with(spawn(r.T, "TMPDIR="+folder, "XDG_RUNTIME_DIR="+folder, "HOME="+folder, "CUDA_CACHE_DISABLE=1").start(r.config))
		r.stillWorks()
		r.reversed().stillWorks()
		r.far.kill()
		for _, pattern := range []string{folder + "/*", "/dev/shm/*" + r.far.Name + "*"} {
			if left, err := filepath.Glob(pattern); err != nil || len(left) > 0 {
				r.Fatalf("left behind: %v, error %v", left, err)
			}
		}
	})
}
