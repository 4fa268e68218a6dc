//go:build linux

package conformance

import (
	"context"
	"testing"

	"github.com/ferry/ferry"
)

var storeSteps = []step{atBegin, atMove, atCommit}

// wantNoCommit checks that the stores' runs end, and that none was committed.
func wantNoCommit(t testing.TB, stores ...*area) {
	t.Helper()
	for _, store := range stores {
		if h := store.settled(); h.Commits != 0 {
			t.Fatalf("a failed run was committed %d times", h.Commits)
		}
	}
}

// recovers checks that a store, which misbehaves only once, serves the next run.
func (r *rig) recovers(op ferry.Op, local, remote *area, route string) {
	r.Helper()
	r.wantNotifications()
	local.refill()
	remote.refill()
	r.runOn(route, between(op, local, remote))
	r.discardAreas()
}

func TestAFailingOrPanickingStoreFailsOnlyItsRun(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range oneSideStored {
			for _, at := range storeSteps {
				for _, b := range []behaviour{{FailsAt: at}, {PanicsAt: at}} {
					local, remote, stores, route := p.pair(r, mib+kib, b)
					_, err := runJob.try(r.near, between(op, local, remote).notifying("never"))
					wantText(r, err, storeComplaint)
					if b.FailsAt != "" {
						want(r, err, ferry.ErrLimit)
					}
					if at == atBegin {
						r.verify()
					}
					if at != atCommit {
						wantNoCommit(r, stores...)
					}
					r.recovers(op, local, remote, route)
				}
			}
		}
	}, withFallback)
}

func TestAFailingSourceAbortsTheDestination(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, at := range storeSteps {
			source, destination := spec{Medium: stored, Size: mib, Store: behaviour{FailsAt: at}}, spec{Medium: stored, Size: mib}
			if op == ferry.Write {
				local, remote := r.near.make(source), r.far.make(destination)
				_ = r.fail(between(op, local, remote), ferry.ErrLimit)
				wantNoCommit(r, remote)
			} else {
				local, remote := r.near.make(destination), r.far.make(source)
				_ = r.fail(between(op, local, remote), ferry.ErrLimit)
				wantNoCommit(r, local)
			}
		}
	}, withFallback)
}

func stalled(h history) bool { return h.Stalls > 0 }

func TestCancellingReachesAStalledStore(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range oneSideStored {
			for _, at := range storeSteps {
				local, remote, stores, route := p.pair(r, 64*kib, behaviour{StallsAt: at})
				ctx, cancel := context.WithCancel(context.Background())
				transfer := r.post(ctx, between(op, local, remote).notifying("never"))
				stores[0].awaitHistory("stalled", stalled)
				cancel()
				want(r, awaitEnd(transfer), context.Canceled)
				if at != atCommit {
					wantNoCommit(r, stores...)
				}
				r.recovers(op, local, remote, route)
			}
		}
	}, withFallback)
}

func TestAStalledStoreDelaysNoOtherTransfer(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range oneSideStored {
			local, remote, stores, _ := p.pair(r, 8*mib, behaviour{StallsAt: atMove})
			transfer := r.post(context.Background(), between(op, local, remote))
			stores[0].awaitHistory("stalled", stalled)
			r.stillWorks()

			stores[0].close()
			want(r, awaitEnd(transfer), ferry.ErrStale)
			if h := storeHistory.on(stores[0].owner, stores[0].Number); h.Aborts != 1 {
				r.Fatalf("when Close returns the store has seen %d aborts", h.Aborts)
			}
		}
	}, withFallback)
}

func TestManyStalledStoresDelayNoOtherStore(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		local, again := r.local(kib), make([]int, 16*kib)
		var transfers []*ferry.Transfer
		for range 20 {
			store := r.far.make(spec{Medium: stored, Size: kib, Store: behaviour{StallsAt: atMove}})
			transfers = append(transfers, r.post(ctx, job{Op: ferry.Read, Local: all(local.whole()).pick(again...), Remote: all(store.whole()).pick(again...)}))
			store.awaitHistory("stalled in every batch", func(h history) bool { return h.Stalls == 8 })
		}
		r.runOn(r.route.fallback, between(ferry.Read, r.local(kib), r.far.make(spec{Medium: stored, Size: kib})))
		cancel()
		for _, transfer := range transfers {
			want(r, awaitEnd(transfer), context.Canceled)
		}
	}, withFallback)
}

func TestALostInitiatorsRunIsAborted(t *testing.T) {
	onRoutesAndOps(t, sessionRoutes, func(r *rig, op ferry.Op) {
		store := r.near.make(spec{Medium: stored, Size: 2 * mib, Store: behaviour{StallsAt: atMove}})
		postJob.on(r.far, between(op, r.remote(2*mib), store))
		store.awaitHistory("stalled", stalled)
		r.far.kill()
		wantNoCommit(r, store)
	})
}
