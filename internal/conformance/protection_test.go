//go:build linux

package conformance

import (
	"testing"

	"github.com/ferry/ferry"
)

const allRights = ferry.LocalRead | ferry.LocalWrite | ferry.RemoteRead | ferry.RemoteWrite

func rightsFor(op ferry.Op) (local, remote ferry.Prot) {
	if op == ferry.Read {
		return ferry.LocalWrite, ferry.RemoteRead
	}
	return ferry.LocalRead, ferry.RemoteWrite
}

// Each job has a good block first, which must not move when the second is forbidden.
func TestProtections(t *testing.T) {
	const size = 64 * kib
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		localRight, remoteRight := rightsFor(op)
		for prot := ferry.Prot(1); prot <= allRights; prot++ {
			r.Logf("rights %04b", prot)
			options := ferry.RegionOptions{Prot: prot}
			try := func(local, remote *area, allowed bool) {
				r.Helper()
				j := job{Op: op, Local: all(r.local(size).whole(), local.whole()), Remote: all(r.remote(size).whole(), remote.whole())}
				if allowed {
					stats := runJob.on(r.near, j)
					r.account(j, stats, stats.Route)
				} else {
					wantBlock(r, r.fail(j, ferry.ErrPermission), 1)
				}
				r.verify()
				r.discardAreas()
			}
			try(r.near.make(spec{Medium: r.route.target, Size: size, Options: options}), r.remote(size), prot&localRight != 0)
			try(r.local(size), r.far.make(spec{Medium: r.route.target, Size: size, Options: options}), prot&remoteRight != 0)
			try(r.near.make(spec{Medium: stored, Size: size, Options: options}), r.remote(size), prot&localRight != 0)
			try(r.local(size), r.far.make(spec{Medium: stored, Size: size, Options: options}), prot&remoteRight != 0)
		}
	}, withFallback)
}

func TestTheLeastRightsKeepTheRoute(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		localRight, remoteRight := rightsFor(op)
		if r.route.oneSided {
			remoteRight |= ferry.RemoteRead // write-only memory takes the ring
		}
		local := r.near.make(spec{Medium: heap, Size: mib, Options: ferry.RegionOptions{Prot: localRight}})
		remote := r.far.make(spec{Medium: r.route.target, Size: mib, Options: ferry.RegionOptions{Prot: remoteRight}})
		r.run(between(op, local, remote))
		// The rights never govern the owner's own use of the bytes.
		remote.refill()
		r.run(between(op, local, remote))
	})
}
