//go:build linux

package conformance

import (
	"testing"

	"github.com/ferry/ferry"
)

// forgeries returns every key that parses and differs from this one in a single bit.
func forgeries(t testing.TB, key ferry.Key) (forged []ferry.Key) {
	data, err := key.MarshalBinary()
	must(t, err)
	for bit := range 8 * len(data) {
		data[bit/8] ^= 1 << (bit % 8)
		var k ferry.Key
		if k.UnmarshalBinary(data) == nil {
			forged = append(forged, k)
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
	if len(forged) < 128 {
		t.Fatalf("only %d forgeries parse", len(forged))
	}
	return forged
}

func TestForgedKeysAreStale(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		const size = 3 * kib // no single bit makes it zero
		local, remote := r.local(size), r.remote(size)
		r.run(job{Op: op, Local: all(local.block(0, 1)), Remote: all(remote.block(0, 1))})
		localRight, remoteRight := rightsFor(op)
		lastByte := func(key ferry.Key) selection { return all(ferry.Span{Key: key, Offset: key.Size() - 1, Len: 1}) }

		for _, key := range forgeries(r, remote.Key) {
			if key.Prot()&remoteRight != 0 {
				wantBlock(r, r.fail(job{Op: op, Local: lastByte(local.Key), Remote: lastByte(key)}, ferry.ErrStale), 0)
			}
		}
		for _, key := range forgeries(r, local.Key) {
			if key.Prot()&localRight != 0 {
				wantBlock(r, r.fail(job{Op: op, Local: lastByte(key), Remote: lastByte(remote.Key)}, ferry.ErrStale), 0)
			}
		}
		r.verify()
		r.stillWorks()
	})
}

func TestForgedRightsGiveNothing(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		local := r.local(kib)
		remote := r.far.make(spec{Medium: r.route.target, Size: kib, Options: ferry.RegionOptions{Prot: ferry.RemoteRead}})
		r.run(between(ferry.Read, local, remote))
		local.refill()
		tried := 0
		for _, key := range forgeries(r, remote.Key) {
			if key.Prot()&ferry.RemoteWrite != 0 {
				_ = r.fail(job{Op: ferry.Write, Local: all(local.whole()), Remote: all(key.Span())}, ferry.ErrStale)
				tried++
			}
		}
		if tried == 0 {
			r.Fatal("no forgery claims the right to write")
		}
		r.verify()
	})
}

func TestKeysOfTheWrongSideAreStale(t *testing.T) {
	onRoutesAndOps(t, peerRoutes, func(r *rig, op ferry.Op) {
		_ = r.fail(between(op, r.local(kib), r.local(kib)), ferry.ErrStale)
		_ = r.fail(between(op, r.remote(kib), r.remote(kib)), ferry.ErrStale)
		r.verify()
	})
}

// The stale block comes last in a transfer of many chunks, so an eager start would show.
func TestAStaleKeyChangesNoByte(t *testing.T) {
	const block, blocks = 64 * kib, 96
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		local, remote := r.local(block*blocks), r.remote(block*blocks)
		for _, warm := range []bool{false, true} {
			for _, closedSide := range []string{"local", "remote"} {
				r.Logf("warm: %t, closed: %s", warm, closedSide)
				last := map[string]*area{"local": r.local(block), "remote": r.remote(block)}
				j := job{
					Op: op, Notify: []byte("moved"),
					Local: all(local.blocks(block), last["local"].whole()), Remote: all(remote.blocks(block), last["remote"].whole()),
				}
				transfer := r.transfer(j)
				if warm {
					must(r, runToEnd(transfer))
					r.wantNotifications("moved")
					local.refill()
					remote.refill()
					last["local"].refill()
					last["remote"].refill()
				}
				last[closedSide].close()

				for _, err := range []error{runToEnd(transfer), r.fail(j, ferry.ErrStale)} {
					want(r, err, ferry.ErrStale)
					wantBlock(r, err, blocks)
				}
				r.wantNotifications()
				r.verify()
			}
		}
	})
}

func TestAListOutlivesTheRegionsThatAreNotPicked(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		gone := r.remote(2 * kib)
		local, remote := all(r.local(4*kib).blocks(kib)), all(gone.blocks(kib), r.remote(2*kib).blocks(kib))
		r.run(job{Op: op, Local: local, Remote: remote})
		gone.close()
		r.run(job{Op: op, Local: local.pick(0, 1), Remote: remote.pick(3, 2)})
		wantBlock(r, r.fail(job{Op: op, Local: local.pick(0, 1, 2), Remote: remote.pick(2, 3, 0)}, ferry.ErrStale), 2)
		r.verify()
	})
}

func TestErrorsSayWhatFailed(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		gone := r.remote(kib)
		gone.close()
		err := r.fail(job{
			Op: op, Local: all(r.local(8 * kib).blocks(kib)), Remote: all(r.remote(7*kib).blocks(kib), gone.whole()),
		}, ferry.ErrStale)
		if e := details(r, err); e.Op != op.String() || e.Peer != r.far.Name || e.Block != 7 {
			r.Fatalf("got %+v", *e)
		}
		for _, text := range []string{op.String(), r.far.Name, "block 7", "stale"} {
			wantText(r, err, text)
		}
	})
}

func TestPrepareChecksKeys(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		kept, gone := r.remote(3*kib), r.remote(kib)
		list, err := ferry.NewList(kept.blocks(kib), ferry.Span{}, gone.whole())
		must(r, err)
		must(r, r.peer().Prepare(r.ctx(), list))
		r.run(between(ferry.Read, r.local(kib), gone))

		gone.close()
		err = r.peer().Prepare(r.ctx(), list)
		want(r, err, ferry.ErrStale)
		wantBlock(r, err, 4)
		want(r, r.peer().Prepare(r.ctx(), nil), ferry.ErrInvalid)
	})
}

func TestLookupFindsOpenNamedRegions(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		const name = "layer 0/κλειδί\n\xff"
		r.remote(kib)
		for range 2 {
			for _, unknown := range []string{name, "other"} {
				_, err := r.peer().Lookup(r.ctx(), unknown)
				want(r, err, ferry.ErrNotFound)
			}
			named := r.far.make(spec{Medium: r.route.target, Size: kib, Options: ferry.RegionOptions{Name: name}})
			key, err := r.peer().Lookup(r.ctx(), name)
			must(r, err)
			if key != named.Key {
				r.Fatalf("got %v, want %v", key, named.Key)
			}
			named.close()
		}
		if key, err := r.peer().Lookup(r.ctx(), ""); err == nil {
			r.Fatalf("the empty name gives away %v", key)
		}
	})
}
