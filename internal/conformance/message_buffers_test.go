//go:build linux

package conformance

import (
	"testing"

	"github.com/ferry/ferry"
)

// Closing unmaps the memory, and a later region may get its address.
func TestClosingARegionEndsWhatWaitsToUseABufferInIt(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.warm()
		region, err := r.near.agent.Alloc(4*mib, nil)
		must(r, err)
		buf, stream := region.Bytes(), r.acceptFromFar()
		called, finish := make(chan error, 1), make(chan struct{})
		defer close(finish)
		must(r, r.far.agent.Handle(1, func(ferry.ActiveMessage) {
			called <- nil
			<-finish
		}))
		call := inBackground(func() error { return errorOf(r.peer().Call(r.ctx(), 1, nil, nil, buf[:8])) })
		must(r, await(r, called))
		waiting := []*ferry.Pending{
			r.later(r.near.agent.StartRecv(1, exactly, buf[8:16])),
			r.later(stream.StartRead(buf[16:24])),
			r.sentLater(stream.StartWrite(buf[mib:])),
		}
		must(r, region.Close(r.ctx()))
		want(r, await(r, call), ferry.ErrStale)
		for _, pending := range waiting {
			want(r, errorOf(awaitPending(pending)), ferry.ErrStale)
		}
		l := r.letter(1, 8)
		r.far.queue(l)
		r.reversed().wantLetters(l)
	})
}

// On one host a receive that is polling copies these straight out of the sender's region.
func TestSmallMessagesFromAllocMemoryArriveAsTheyWereAtTheSend(t *testing.T) {
	onTwins(t, []route{mapRoute, ringRoute}, func(r *rig) {
		r.warm()
		region, err := r.near.agent.Alloc(mib, nil)
		must(r, err)
		ctx, letters := r.ctx(), make([]letter, 300)
		for i := range letters {
			letters[i] = r.letter(uint64(i), []int{4 * kib, 9*kib + 1, largestSmall}[i%3])
		}
		sent := inBackground(func() error {
			for i, l := range letters {
				data := region.Bytes()[i:][:l.Size]
				fillPattern(data, l.Seed)
				if err := errorOf(r.peer().Recv(ctx, 0, anyTag, nil)); err != nil {
					return err
				}
				if err := r.peer().Send(ctx, l.Tag, data); err != nil {
					return err
				}
				fillWithPoison(data)
			}
			return nil
		})
		for i, l := range letters {
			into := newLanding(l.Size + 100*(i%4-1))
			must(r, r.far.peer.Send(ctx, 0, nil))
			got, err := into.judge(r.far.agent.Recv(ctx, l.Tag, exactly, into.buf))
			must(r, err)
			r.near.wantDelivery(got, l, len(into.buf))
		}
		must(r, await(r, sent))
		must(r, region.Close(ctx))
		r.wantNoLetters()
	})
}
