//go:build linux

package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// wantAscending checks that a store got its bytes from the start, without a gap, one batch at a time.
func wantAscending(t testing.TB, h history) {
	t.Helper()
	if h.MostAtOnce != 1 {
		t.Fatalf("%d calls of Move ran at once", h.MostAtOnce)
	}
	due := int64(0)
	for i, offset := range h.Offsets {
		if offset != due {
			t.Fatalf("piece %d is at offset %d, and %d is due", i, offset, due)
		}
		due += h.Lengths[i]
	}
}

func TestOrderedStoresGetTheirBlocksInOrder(t *testing.T) {
	const block, count = 150 * kib, 40
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range placements {
			local, remote, stores, route := p.pair(r, block*count, ordered)
			random := seeded()
			r.runOn(route, job{
				Op: op, Local: all(local.blocks(block)).pick(random.Perm(count)...), Remote: all(remote.blocks(block)).pick(random.Perm(count)...),
			})
			for _, store := range stores {
				if h := store.settled(); len(stores) == 1 || h.Accesses[0].Op == ferry.Write {
					wantAscending(r, h)
				} else if h.MostAtOnce != 1 {
					r.Fatalf("the source had %d calls of Move at once", h.MostAtOnce)
				}
			}
			r.discardAreas()
		}
	}, withFallback)
}

func TestInterleavedOrderedStoresEachAscend(t *testing.T) {
	const block, each, count = 4 * kib, 50, 12
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		var remote selection
		var stores []*area
		for i := range count {
			stores = append(stores, r.far.make(spec{Medium: stored, Size: block * each, Store: ordered}))
			remote.Spans = append(remote.Spans, stores[i].blocks(block))
		}
		local := r.local(block * each * count)
		r.runOn(r.route.fallback, job{Op: op, Local: all(local.blocks(block)), Remote: remote.pick(seeded().Perm(each * count)...)})
		for _, store := range stores {
			h := store.settled()
			if wantAscending(r, h); h.MostBytes != block*each || h.Accesses[0].Sole {
				r.Fatalf("its largest batch had %d bytes, and its run is %+v", h.MostBytes, h.Accesses[0])
			}
		}
	}, withFallback)
}

func TestStoresGetTheBatchesThatTheyAskFor(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range placements {
			for asked, due := range map[int64]int64{0: mib, 100 * kib: 100 * kib, 3*mib + 1: 3*mib + 1} {
				local, remote, stores, route := p.pair(r, 2*due+5, behaviour{Tuning: ferry.Tuning{BatchBytes: asked}})
				r.runOn(route, between(op, local, remote))
				for _, store := range stores {
					if got := store.settled().MostBytes; got != due {
						r.Fatalf("the largest batch had %d bytes, want %d", got, due)
					}
				}
				r.discardAreas()
			}
		}
	}, withFallback)
}

func TestStoresGetTheDepthThatTheyAskFor(t *testing.T) {
	const depth = 20
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range oneSideStored {
			local, remote, stores, _ := p.pair(r, 2*depth*kib, behaviour{StallsAt: atMove, Tuning: ferry.Tuning{BatchBytes: kib, Depth: depth}})
			ctx, cancel := context.WithCancel(context.Background())
			transfer := r.post(ctx, between(op, local, remote))
			stores[0].awaitHistory("stalled in every batch", func(h history) bool { return h.Stalls >= depth })
			cancel()
			want(r, awaitEnd(transfer), context.Canceled)
			if got := stores[0].settled().MostAtOnce; got != depth {
				r.Fatalf("%d calls of Move ran at once", got)
			}
			r.discardAreas()
		}
	}, withFallback)
}

// A cancelled WRITE fills its frame with zeros. They could complete an object.
func TestAStoreNeverGetsTheFillingOfACancelledWrite(t *testing.T) {
	const size = 32 * mib
	onRoutes(t, sessionRoutes, func(r *rig) {
		local := r.local(size)
		store := r.far.make(spec{Medium: stored, Size: size, Store: behaviour{Tuning: ferry.Tuning{BatchBytes: 8 * mib}}})
		for round := range 20 {
			ctx, cancel := context.WithCancel(context.Background())
			transfer := r.post(ctx, between(ferry.Write, local, store))
			time.Sleep(time.Duration(round) * 300 * time.Microsecond)
			cancel()
			_ = awaitEnd(transfer)
			must(r, patiently(r.peer().Flush))
		}
		if got := store.settled().ZeroTails; got > 0 {
			r.Fatalf("%d pieces were filled with zeros", got)
		}
		r.discardAreas()
	}, withFallback)
}
