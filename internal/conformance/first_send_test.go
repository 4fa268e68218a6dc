//go:build linux

package conformance

import (
	"runtime"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// One side's link may be half set up when its own first send asks for one.
func TestFirstSendsMayMeetAtAnyMoment(t *testing.T) {
	onTwins(t, sessionRoutes, func(r *rig) {
		for lag := range 150 {
			must(r, r.peer().Close())
			want(r, errorOf(awaitLoss.try(r.far, nothing{})), ferry.ErrPeerLost)
			r := r.with(r.far)
			first := inBackground(func() error { return r.peer().Send(r.ctx(), 1, nil) })
			for start := time.Now(); time.Since(start) < time.Duration(lag)*4*time.Microsecond; {
				runtime.Gosched()
			}
			must(r, r.far.peer.Send(r.ctx(), 1, nil))
			must(r, await(r, first))
			must(r, r.far.peer.Flush(r.ctx()))
			must(r, r.peer().Flush(r.ctx()))
		}
	})
}
