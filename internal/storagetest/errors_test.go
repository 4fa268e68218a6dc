package storagetest

import (
	"errors"
	"strconv"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func TestAReadPastTheEnd(t *testing.T) {
	const size, limit = 5000, 3 * mib
	onEveryKind(t, placements(), func(r *rig) {
		r.put("too short", noise(0, size))
		key := r.region("too short", options{size: limit}).Key()
		for _, span := range []ferry.Span{{Len: size + 1}, {Offset: size, Len: 1}, {Offset: 2 * mib, Len: 4096}, {Len: limit}} {
			span.Key = key
			memory := guards(int(span.Len))
			request := r.request(load, r.blocks(span), r.blocks(r.memory(memory).Span()))
			request.Notify = []byte("done")
			r.wantFailure(r.run(request), ferry.ErrOutOfRange, "too short", strconv.FormatInt(span.Offset+span.Len, 10))
			r.wantBytes("the memory", memory, guards(len(memory)))
		}
		r.wantNoNotification()

		last := guards(1)
		testkit.Must(r, r.move(load, ferry.Span{Key: key, Offset: size - 1, Len: 1}, r.memory(last).Span()))
		r.wantBytes("the last byte", last, noise(0, size)[size-1:])
	})
}

func TestTheKeysSizeLimitsOffsets(t *testing.T) {
	onEveryKind(t, []placement{own}, func(r *rig) {
		r.put("x", noise(0, 100))
		if size := r.region("x", options{}).Key().Size(); size != 100 {
			r.Errorf("the key's size is %d, want the present 100", size)
		}
		key, memory := r.region("x", options{size: 60}).Key(), r.memory(guards(61))
		testkit.Want(r, r.peer.Write(r.ctx, memory.Span(), ferry.Span{Key: key, Len: 61}), ferry.ErrOutOfRange)
		testkit.Want(r, r.peer.Read(r.ctx, memory.Span(), ferry.Span{Key: key, Len: 61}), ferry.ErrOutOfRange)
		r.wantBytes("the storage", r.get("x"), noise(0, 100))
	})
}

func TestOneMissingAmongSeveral(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		spans := []ferry.Span{r.stored("first", noise(0, 10)).Span(), r.stored("absent", noise(1, 10)).Span(), r.stored("third", noise(2, 10)).Span()}
		cause, kind := r.lose("absent")
		request := r.request(load, r.blocks(spans...), r.blocks(ferry.Span{Key: r.memory(guards(30)), Len: 10, Stride: 10, Count: 3}))
		request.Notify = []byte("done")
		err := r.run(request)
		r.wantFailure(err, kind, "absent", cause)
		if failure, ok := errors.AsType[*ferry.Error](err); !ok || failure.Block != 1 {
			r.Errorf("block 1 isn't blamed: %v", err)
		}
		r.wantNoNotification()

		if errors.Is(kind, ferry.ErrNotFound) {
			_, err = r.open(r.keeper, "absent", options{})
			r.wantFailure(err, kind, "absent", cause)
		}
	})
}

func TestBadOptions(t *testing.T) {
	onEveryKind(t, []placement{own}, func(r *rig) {
		r.put("subject", noise(0, 10))
		for cause, c := range map[string]struct {
			options
			kind error
		}{
			"size -1":                      {options{size: -1}, ferry.ErrInvalid},
			"depth -1":                     {options{depth: -1}, ferry.ErrInvalid},
			"depth 257":                    {options{depth: 257}, ferry.ErrLimit},
			strconv.FormatInt(1<<62+1, 10): {options{size: 1<<62 + 1}, ferry.ErrLimit},
		} {
			_, err := r.open(r.keeper, "subject", c.options)
			r.wantFailure(err, c.kind, "subject", cause)
		}
		_, err := r.open(nil, "subject", options{})
		r.wantFailure(err, ferry.ErrInvalid, "subject", "nil")
	})
}
