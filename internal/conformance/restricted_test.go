//go:build linux

package conformance

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// forbidCMA makes the child's own cma calls fail, as a container's seccomp profile does.
var forbidCMA = action(func(*node, nothing) error {
	return testkit.Forbid(unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)
})

func TestTheRingTakesOverWhereCMAIsForbidden(t *testing.T) {
	onRoutesAndOps(t, []route{cmaRoute}, func(r *rig, op ferry.Op) {
		confined := spawn(r.T)
		if _, err := forbidCMA.try(confined, nothing{}); err != nil {
			testkit.Lacks(r, "seccomp filters: "+err.Error())
		}
		r = r.with(confined.start(r.config))
		back := r.reversed()
		for range 2 {
			stats := back.runOn(ringRoute.name, between(op, back.local(2*mib), back.remote(2*mib)))
			wantReason(r, stats.Rejected, cmaRoute.name, "seccomp")
		}
		r.run(between(op, r.local(2*mib), r.remote(2*mib)))
	}, anyRoute)
}

func TestTheRingTakesOverWhenCMABecomesForbidden(t *testing.T) {
	onRoutesAndOps(t, []route{cmaRoute}, func(r *rig, op ferry.Op) {
		back := r.reversed()
		j := between(op, back.local(2*mib), back.remote(2*mib))
		back.run(j)
		if _, err := forbidCMA.try(r.far, nothing{}); err != nil {
			testkit.Lacks(r, "seccomp filters: "+err.Error())
		}
		for _, size := range []int64{2 * mib, 64} {
			stats := back.runOn(ringRoute.name, between(op, back.local(size), back.remote(size)))
			wantReason(r, stats.Rejected, cmaRoute.name, "seccomp")
		}
	}, anyRoute)
}

func TestTCPTakesOverOnOneHostWithoutTheRing(t *testing.T) {
	onRoutesAndOps(t, []route{mapRoute}, func(r *rig, op ferry.Op) {
		for _, r := range []*rig{r, r.reversed()} {
			r.run(between(op, r.local(mib), r.remote(mib)))
			r.runOn(tcpRoute.name, between(op, r.local(mib), r.far.make(spec{Medium: heap, Size: mib})))
		}
	}, func(cfg *ferry.Config) { cfg.Transports = append(cfg.Transports, tcpRoute.name) })
}

var limitDescriptors = action(func(_ *node, limit uint64) error {
	return unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit})
})

func TestAllocPastHalfOfTheDescriptorLimit(t *testing.T) {
	const limit, size = 128, 256
	r := newRig(t, mapRoute, anyRoute)
	limited := spawn(t)
	limitDescriptors.on(limited, limit)
	r = r.with(limited.start(r.config))

	var remotes []*area
	var everything selection
	for range 2 * limit {
		remotes = append(remotes, r.remote(size))
		everything.Spans = append(everything.Spans, remotes[len(remotes)-1].whole())
	}
	r.run(between(ferry.Read, r.local(size), remotes[0]))
	for _, j := range []job{
		between(ferry.Read, r.local(size), remotes[limit/2]),
		{Op: ferry.Write, Local: all(r.local(2 * limit * size).blocks(size)), Remote: everything},
	} {
		stats := runJob.on(r.near, j)
		wantReason(t, stats.Rejected, mapRoute.name, "RLIMIT_NOFILE")
		r.account(j, stats, stats.Route)
		r.verify()
	}

	r.discardAreas()
	r.stillWorks()
}
