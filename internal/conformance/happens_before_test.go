//go:build linux

package conformance

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ferry/ferry"
)

// A handover tells one goroutine, for each round, that another has reached it.
type handover struct{ give, take func(round int) error }

// These programs are correct, and only ferry orders their plain accesses. The race detector sees
// nothing of rings and sockets, so it would blame them unless ferry tells it.
func TestWhatPrecedesASendIsSeenAfterItsReceive(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		for name, h := range r.handovers(r.ctx()) {
			var shared [20]int
			giving := inBackground(func() (err error) {
				for i := 0; i < len(shared) && err == nil; i++ {
					shared[i] = i + 1
					err = h.give(i)
				}
				return err
			})
			for i := range shared {
				if err := h.take(i); err != nil || shared[i] != i+1 {
					r.Fatalf("round %d of %s sees %d, error %v", i, name, shared[i], err)
				}
			}
			must(r, await(r, giving))
		}
	})
}

func (r *rig) handovers(ctx context.Context) map[string]handover {
	from, to := r.peer(), r.far.agent
	send := func(data []byte) func(int) error { return func(int) error { return from.Send(ctx, 1, data) } }
	buf := make([]byte, large)
	recv := func(int) error { return errorOf(to.Recv(ctx, 1, exactly, buf)) }
	reader := r.acceptFromFar()
	writer := r.far.stream
	handled, answering := r.far.collect(1), r.far.collect(2)

	return map[string]handover{
		"a small message": {send(nil), recv},
		"a large message": {send(r.near.written(r.letter(0, large))), recv},
		"TryRecv": {send(nil), func(int) error {
			return errorOf(eventually(func() (ferry.RecvInfo, error) { return to.TryRecv(1, exactly, nil) }))
		}},
		"StartRecv":           {send(nil), func(int) error { return errorOf(concluded(to.StartRecv(1, exactly, nil))) }},
		"Claim":               {send(nil), func(int) error { return errorOf(to.Claim(ctx, 1, exactly)) }},
		"the end of SendSync": {recv, func(int) error { return from.SendSync(ctx, 1, nil) }},
		"a stream": {
			func(int) error { return errorOf(writer.Write([]byte{1})) },
			func(int) error { return errorOf(io.ReadFull(reader, make([]byte, 1))) },
		},
		"an active message": {
			func(int) error { return from.SendActive(ctx, 1, nil, nil) },
			func(int) error { await(r, handled); return nil },
		},
		"an answer": {
			func(int) error {
				select {
				case m := <-answering:
					return m.Reply(ctx, nil)
				case <-ctx.Done():
					return ctx.Err()
				}
			},
			func(int) error { return errorOf(from.Call(ctx, 2, nil, nil, nil)) },
		},
		"atomics on both sides":  r.flagInRegion(ctx),
		"the owner's own atomic": r.flagInVariable(ctx),
	}
}

func (r *rig) raise(ctx context.Context, flag ferry.Key) func(int) error {
	return func(int) error { return errorOf(r.peer().FetchAdd(ctx, flag, 0, 1)) }
}

func watch(load func() (uint64, error)) func(int) error {
	return func(round int) error {
		return errorOf(eventually(func() (uint64, error) {
			count, err := load()
			if err == nil && count <= uint64(round) {
				err = ferry.ErrWouldBlock
			}
			return count, err
		}))
	}
}

func (r *rig) flagInRegion(ctx context.Context) handover {
	flag, self := r.words(8).Key, r.far.agent.Self()
	return handover{r.raise(ctx, flag), watch(func() (uint64, error) { return self.FetchAdd(ctx, flag, 0, 0) })}
}

// The flag is Go's memory, since the detector ignores sync/atomic on any other.
func (r *rig) flagInVariable(ctx context.Context) handover {
	flag := new(atomic.Uint64)
	region, err := r.far.agent.Register(unsafe.Slice((*byte)(unsafe.Pointer(flag)), 8), nil)
	must(r, err)
	return handover{r.raise(ctx, region.Key()), watch(func() (uint64, error) { return flag.Load(), nil })}
}
