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
