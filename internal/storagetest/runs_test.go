package storagetest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

func TestStatsFollowTheRun(t *testing.T) {
	const size = 100_000
	onEveryKind(t, placements(), func(r *rig) {
		for _, d := range []direction{load, save} {
			h := r.hold(r.ctx, d, size)
			r.awaitBytes(h, size-1)
			during := h.Stats()
			if during.Bytes != size-1 || during.Total != size {
				r.Errorf("%s: %d of %d bytes with one to go, want %d of %d", d, during.Bytes, during.Total, size-1, size)
			}
			h.gate <- nil
			testkit.Must(r, h.Wait())
			after := h.Stats()
			if after.Bytes != size || after.Total != size || after.Elapsed < during.Elapsed || after.Elapsed != h.Stats().Elapsed {
				r.Errorf("%s: %+v during the run, and %+v after it", d, during, after)
			}
			if !strings.HasPrefix(after.Route, r.transport) {
				r.Errorf("%s: the route is %q, want %s", d, after.Route, r.transport)
			}
		}
	})
}

func TestANotificationFollowsItsData(t *testing.T) {
	const size = 2*mib + 5
	onEveryKind(t, placements(), func(r *rig) {
		for _, d := range []direction{load, save} {
			h := r.hold(r.ctx, d, size)
			r.awaitBytes(h, size-1)
			_, err := r.target.TryNotification()
			testkit.Want(r, err, ferry.ErrWouldBlock)

			h.gate <- nil
			note, err := r.target.NextNotification(r.ctx)
			testkit.Must(r, err)
			r.wantBytes("the notification", note.Data, []byte(d))
			if d == save {
				r.wantBytes("the storage", r.get(heldName), h.sent)
			} else {
				r.wantBytes("the memory", h.memory[:size-1], h.before[:size-1])
			}
			testkit.Must(r, h.Wait())
			r.wantNoNotification()
		}
	})
}

// The memory changes as soon as the run has ended. Closing the region then waits for all that
// could still be using the storage.
func TestACancelledRunLeavesMemoryAlone(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		for _, d := range []direction{load, save} {
			ctx, cancel := context.WithCancel(r.ctx)
			h := r.hold(ctx, d, severalParts)
			r.awaitBytes(h, 1)
			cancel()
			testkit.Want(r, h.Wait(), context.Canceled)
			if d == load && r.local && r.transport != "self" {
				testkit.Must(r, r.peer.Flush(r.ctx)) // the memory is a WRITE's remote side
			}
			if d == load || !r.local || r.transport == "self" { // nothing orders a peer's reading of its own memory
				copy(h.memory, guards(severalParts))
			}

			r.wantNoNotification()
			testkit.Must(r, h.region.Close(r.ctx))
			switch stored := r.get(heldName); {
			case d == load:
				r.wantBytes("the memory", h.memory, guards(severalParts))
			case r.whole:
				r.wantBytes("the object", stored, h.before)
			case bytes.IndexByte(stored, guard) >= 0:
				r.Fatalf("offset %d was read from memory after the run had ended", bytes.IndexByte(stored, guard))
			}
		}
		testkit.Must(r, r.move(load, r.stored("next", noise(0, 10)).Span(), r.memory(guards(10)).Span()))
	})
}

func TestAFailingSourceFailsTheSave(t *testing.T) {
	onEveryKind(t, remotePlacements(), func(r *rig) {
		h := r.hold(r.ctx, save, severalParts)
		r.awaitBytes(h, severalParts-1)
		broken := errors.New("the source broke")
		h.gate <- broken
		testkit.Want(r, h.Wait(), broken)
		r.wantNoNotification()
		if r.whole {
			r.wantBytes("the object", r.get(heldName), h.before)
		}
	})
}

func TestClosingTheRegionRevokesIt(t *testing.T) {
	const size = 3 * mib
	onEveryKind(t, placements(), func(r *rig) {
		for _, d := range []direction{load, save} {
			h := r.hold(r.ctx, d, size)
			r.awaitBytes(h, 1)
			key := h.region.Key()
			testkit.Must(r, h.region.Close(r.ctx))
			atClose := r.get(heldName)

			h.gate <- nil
			testkit.Want(r, h.Wait(), ferry.ErrStale)
			memory := guards(size)
			testkit.Want(r, r.move(d, key.Span(), r.memory(memory).Span()), ferry.ErrStale)
			r.wantNoNotification()
			r.wantBytes("the memory", memory, guards(size))
			r.wantBytes("the storage", r.get(heldName), atClose)
			if r.whole {
				r.wantBytes("the object", atClose, h.before)
			}
		}
	})
}

func TestProtections(t *testing.T) {
	const all = ferry.LocalRead | ferry.LocalWrite | ferry.RemoteRead | ferry.RemoteWrite
	onEveryKind(t, placements(), func(r *rig) {
		needs := map[direction]ferry.Prot{load: ferry.RemoteRead, save: ferry.RemoteWrite}
		if r.local {
			needs = map[direction]ferry.Prot{load: ferry.LocalRead, save: ferry.LocalWrite}
		}
		for d, right := range needs {
			before, memory := noise(1, 1000), noise(2, 1000)
			r.put("x", before)
			with := func(prot ferry.Prot) error {
				key := r.region("x", options{region: ferry.RegionOptions{Prot: prot}}).Key()
				return r.move(d, key.Span(), r.memory(memory).Span())
			}
			sent := slices.Clone(memory)
			testkit.Want(r, with(all&^right), ferry.ErrPermission)
			r.wantBytes("the storage", r.get("x"), before)
			r.wantBytes("the memory", memory, sent)
			testkit.Must(r, with(right))
			r.wantBytes("the storage, with the right", r.get("x"), memory)
		}
	})
}

type oneAtATime struct{ mover }

func (oneAtATime) Tuning(ferry.Op) ferry.Tuning { return ferry.Tuning{Depth: 1} }

func TestAFileReplacedAfterItsTurnFailsTheWrite(t *testing.T) {
	agent, dir := newAgent(t), t.TempDir()
	var files []ferry.Span
	for _, name := range []string{"/a", "/b"} {
		region, err := file.Open(agent, dir+name, &file.Options{Create: true, Size: 10, Depth: 1})
		testkit.Must(t, err)
		files = append(files, region.Key().Span())
	}
	source, err := agent.RegisterStore(oneAtATime{func(_ context.Context, _ ferry.Op, p ferry.Piece) error {
		if p.Offset == 0 {
			return nil
		}
		return errors.Join(os.Remove(dir+"/a"), os.WriteFile(dir+"/a", nil, 0o600))
	}}, 20, nil)
	testkit.Must(t, err)
	from, err := ferry.NewList(ferry.Span{Key: source.Key(), Len: 10, Stride: 10, Count: 2})
	testkit.Must(t, err)
	to, err := ferry.NewList(files...)
	testkit.Must(t, err)
	transfer, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Write, Local: from.All(), Remote: to.All()})
	testkit.Must(t, err)
	testkit.Must(t, transfer.Post(t.Context()))
	if err := transfer.Wait(); !errors.Is(err, ferry.ErrStale) {
		t.Errorf("got %v, want ErrStale", err)
	}
}

func TestAnOwnerCountsARunOnItsStoreOnce(t *testing.T) {
	onEveryKind(t, []placement{overTCP}, func(r *rig) {
		key := r.region("x", options{size: severalParts}).Key()
		testkit.Must(r, r.move(save, key.Span(), r.memory(noise(0, severalParts)).Span()))
		if got := r.keeper.Metrics().Traffic; len(got) != 1 || !got[0].Storage || got[0].Operations != 1 || got[0].Bytes != severalParts {
			r.Errorf("got %+v", got)
		}
	})
}
