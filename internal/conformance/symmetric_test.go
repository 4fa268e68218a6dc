//go:build linux

package conformance

import (
	"testing"

	"github.com/ferry/ferry"
)

func symmetric(name string) ferry.RegionOptions {
	return ferry.RegionOptions{Name: name, Symmetric: true}
}

func TestARestartedPeerKeepsOnlyItsSymmetricKeys(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.config.Name = "worker"
		pool := spec{Medium: r.route.target, Size: mib, Options: symmetric("pool")}
		named := spec{Medium: r.route.target, Size: mib, Options: ferry.RegionOptions{Name: "named"}}
		local := r.local(mib)

		old := r.with(spawn(r.T).start(r.config))
		fromPool, fromNamed := between(ferry.Read, local, old.far.make(pool)), between(ferry.Read, local, old.far.make(named))
		old.run(fromPool)
		old.run(fromNamed)
		old.far.kill()

		restarted := r.with(spawn(r.T).start(r.config))
		if peer, _ := r.near.agent.Peer("worker"); peer != restarted.peer() {
			r.Fatal("Agent.Peer does not give the newest session")
		}
		_ = restarted.fail(fromPool, ferry.ErrStale)
		restarted.far.make(pool)
		restarted.far.make(named)
		restarted.run(fromPool)
		_ = restarted.fail(fromNamed, ferry.ErrStale)
	})
}

func TestOneSymmetricListServesEveryPeer(t *testing.T) {
	r := newRig(t, selfRoute)
	const block, count = 64 * kib, 8
	local := r.local(block * count)
	pool := r.near.make(spec{Medium: heap, Size: block * count, Options: symmetric("pool")})
	j := job{Op: ferry.Read, Local: all(local.blocks(block)), Remote: all(pool.blocks(block)).pick(seeded().Perm(count)...)}
	localBlocks, err := j.Local.blocks()
	must(t, err)
	remoteBlocks, err := j.Remote.blocks()
	must(t, err)
	pull := func(r *rig, route route) {
		transfer, err := r.peer().NewTransfer(ferry.Request{Op: j.Op, Local: localBlocks, Remote: remoteBlocks})
		must(t, err)
		must(t, runToEnd(transfer))
		r.account(j, transfer.Stats(), route.name)
		r.verify()
	}

	pull(r, selfRoute)
	for _, route := range availableRoutes(t, peerRoutes) {
		far := spawn(t).start(route.config())
		if key := far.make(spec{Medium: route.target, Size: block * count, Options: symmetric("pool")}).Key; key != pool.Key {
			t.Fatalf("got %v, want %v", key, pool.Key)
		}
		pull(r.with(far), route)
	}
}
