//go:build linux

package conformance

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/file"
)

// A placement says which sides of a transfer are stores.
type placement struct {
	name          string
	local, remote bool
}

var (
	oneSideStored = []placement{{"local", true, false}, {"remote", false, true}}
	placements    = append([]placement{{"both", true, true}}, oneSideStored...)
)

// pair makes two areas, and returns the stores among them and the route that joins them.
func (p placement) pair(r *rig, size int64, b behaviour) (local, remote *area, stores []*area, route string) {
	r.Logf("stores: %s, %+v", p.name, b)
	store := spec{Medium: stored, Size: size, Store: b}
	if p.local {
		local = r.near.make(store)
		stores = append(stores, local)
	} else {
		local = r.local(size)
	}
	if !p.remote {
		return local, r.remote(size), stores, r.route.forHost()
	}
	remote = r.far.make(store)
	return local, remote, append(stores, remote), r.route.fallback
}

func TestStoresOnEitherSide(t *testing.T) {
	const block, count = 40*kib + 1, 80
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		for _, p := range placements {
			local, remote, stores, route := p.pair(r, 2*block*count, behaviour{})
			r.runOn(route, job{
				Op: op, Notify: []byte("stored"),
				Local:  all(local.strided(3, block, 2*block, count)),
				Remote: all(remote.strided(3, block, 2*block, count)).pick(seeded().Perm(count)...),
			})
			r.wantNotifications("stored")

			histories := map[ferry.Op]history{}
			for _, store := range stores {
				access := ferry.Access{Op: op, Bytes: block * count, End: 3 + 2*block*count - block, Sole: true}
				if store == local {
					access.Op = ferry.Read + ferry.Write - op
				}
				h := storeHistory.on(store.owner, store.Number)
				if len(h.Accesses) != 1 || !reflect.DeepEqual(h.Accesses[0], access) || h.Commits != 1 || h.Aborts != 0 {
					r.Fatalf("runs %+v, %d commits and %d aborts; want %+v, committed", h.Accesses, h.Commits, h.Aborts, access)
				}
				histories[access.Op] = h
			}
			if len(stores) == 2 && histories[ferry.Read].LastCommit.After(histories[ferry.Write].LastCommit) {
				r.Fatal("the destination was committed before the source")
			}
			r.discardAreas()
		}
	}, withFallback)
}

func TestSmallBlocksAndSeveralStores(t *testing.T) {
	const block, count = 100, 3000
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		var local, remote selection
		for _, m := range []medium{stored, heap, stored} {
			local.Spans = append(local.Spans, r.near.make(spec{Medium: m, Size: block * count}).blocks(block))
			remote.Spans = append(remote.Spans, r.far.make(spec{Medium: stored, Size: block * count}).blocks(block))
		}
		random := seeded()
		r.runOn(r.route.fallback, job{Op: op, Local: local.pick(random.Perm(3 * count)...), Remote: remote.pick(random.Perm(3 * count)...)})
	}, withFallback)
}

func TestAFileOnEitherSide(t *testing.T) {
	const size = 3*mib + 7
	onRoutes(t, allRoutes, func(r *rig) {
		// The file lies in this process: it is local for one rig, and remote for the other.
		path := filepath.Join(r.TempDir(), "blocks")
		region, err := file.Open(r.near.agent, path, &file.Options{Size: size, Create: true})
		must(r, err)
		defer func() { must(r, patiently(region.Close)) }()
		whole, memory := all(region.Key().Span()), r.remote(size)
		move := func(initiator *party, j job, route string) {
			r.Helper()
			r.wantRoute(runJob.on(initiator, j), route)
			onDisk, err := os.ReadFile(path)
			must(r, err)
			memory.compare(onDisk)
			memory.verify()
		}

		move(r.near, job{Op: ferry.Read, Local: whole, Remote: all(memory.whole())}, r.route.forHost())
		poisonRegion.on(r.far, memory.Number)
		move(r.near, job{Op: ferry.Write, Local: whole, Remote: all(memory.whole())}, r.route.forHost())
		memory.refill()
		move(r.far, job{Op: ferry.Write, Local: all(memory.whole()), Remote: whole}, r.route.fallback)
		poisonRegion.on(r.far, memory.Number)
		pull := job{Op: ferry.Read, Local: all(memory.whole()), Remote: whole}
		move(r.far, pull, r.route.fallback)

		must(r, os.Truncate(path, size-1))
		memory.refill()
		runJob.fails(r.far, pull, ferry.ErrOutOfRange)
		memory.verify()
	}, withFallback)
}
