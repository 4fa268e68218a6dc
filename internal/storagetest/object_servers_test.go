package storagetest

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"gocloud.dev/blob/memblob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/object"
)

// everyCallFails tries each way to reach the object "x".
func (r *rig) everyCallFails(kind error, cause string) {
	r.Helper()
	_, err := r.open(r.keeper, "x", options{})
	r.wantFailure(err, kind, `x"`, cause)
	infos, err := r.stat(r.ctx, []string{"x"})
	testkit.Must(r, err)
	r.wantFailure(infos[0].Err, kind, `x"`, cause)
	for _, size := range []int{100, severalParts} {
		key, memory := r.region("x", options{size: int64(size)}).Key(), r.memory(guards(size))
		r.wantFailure(r.move(load, key.Span(), memory.Span()), kind, `x"`, cause)
		r.wantFailure(r.move(save, key.Span(), memory.Span()), kind, `x"`, cause)
	}
}

func TestAMissingBucket(t *testing.T) {
	onEveryProvider(t, []placement{own, overTCP}, func(r *rig, x *prefix) {
		x.use("no-such-shelf", true)
		r.everyCallFails(ferry.ErrNotFound, "the bucket does not exist")
	})
}

func TestRefusedCredentials(t *testing.T) {
	for _, p := range providers {
		if p.checksKeys {
			t.Run(p.name, func(t *testing.T) {
				p.kind().prepare(t)
				r := newRig(t, p.kind(), overTCP)
				r.put("x", noise(0, severalParts))
				r.shelf.(*prefix).use(p.shared.bucket, false)
				r.everyCallFails(ferry.ErrPermission, "403")
			})
		}
	}
}

func TestAServerThatStalls(t *testing.T) {
	if runtime.GOOS == "windows" {
		testkit.Lacks(t, "a way to pause a process")
	}
	onEveryProvider(t, []placement{own, overTCP}, func(r *rig, x *prefix) {
		const size = 20 * mib
		key, memory := r.stored("x", noise(0, size)), r.memory(noise(1, size))
		x.Pause()
		defer x.Resume()
		for _, d := range []direction{save, load} {
			ctx, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
			err := r.post(ctx, r.request(d, r.blocks(key.Span()), r.blocks(memory.Span()))).Wait()
			cancel()
			if r.placement == own {
				r.wantFailure(err, context.DeadlineExceeded, `x"`, "waiting for the server")
			} else {
				r.wantFailure(err, context.DeadlineExceeded, "block 0", "waiting for the peer's storage")
			}
		}
		x.Resume()
		testkit.Must(r, r.peer.Flush(r.ctx))
		r.wantBytes("the object", r.get("x"), noise(0, size))
	})
}

func TestAServerThatDies(t *testing.T) {
	for _, p := range providers {
		t.Run(p.name, func(t *testing.T) {
			s := p.start(t)
			t.Cleanup(s.stop)
			r := connect(t, p.kind(), p.newPrefix(t, s), own)
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			h := r.hold(ctx, save, 20*mib)
			r.awaitBytes(h, 16*mib)
			s.Kill()
			h.gate <- nil
			reading := r.post(ctx, r.request(load, r.blocks(h.region.Key().Span()), r.blocks(r.memory(guards(20*mib)).Span())))
			if p != seaweedS3 { // those SDKs retry for long, or for ever
				defer time.AfterFunc(2*time.Second, cancel).Stop()
			}
			for _, err := range []error{h.Wait(), reading.Wait()} {
				if !errors.Is(err, ferry.ErrUnreachable) && ctx.Err() == nil || err == nil || !strings.Contains(err.Error(), heldName) {
					t.Errorf("got %v, want an unreachable server and the key", err)
				}
			}
		})
	}
}

func TestBadBucketsAndKeys(t *testing.T) {
	onEveryProvider(t, []placement{own}, func(r *rig, x *prefix) {
		_, err := object.New(memblob.OpenBucket(nil), x.Provider)
		r.wantFailure(err, ferry.ErrInvalid, "another kind")
		_, err = object.New(x.direct, nil)
		r.wantFailure(err, ferry.ErrInvalid, "no provider")
		for key, kind := range map[string]error{"": ferry.ErrInvalid, "\xff": ferry.ErrInvalid, strings.Repeat("k", 1025): ferry.ErrLimit} {
			_, err = x.objects.Open(r.ctx, r.keeper, key, nil)
			r.wantFailure(err, kind, "the key")
		}
		key := r.stored("x", noise(0, 10))
		testkit.Must(r, x.objects.Close())
		r.wantFailure(r.move(load, key.Span(), r.memory(guards(10)).Span()), ferry.ErrClosed, `x"`)
	})
}
