//go:build linux

package conformance

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// keepBusy has an agent search many messages under ever new masks, which draws out the setup of its links.
func keepBusy(r *rig, agent *ferry.Agent) (stop func()) {
	for tag := range uint64(2000) {
		must(r, agent.Self().Send(r.ctx(), tag, nil))
	}
	var stopped atomic.Bool
	done := inBackground(func() error {
		for mask := uint64(1 << 63); !stopped.Load(); mask++ {
			if _, err := agent.TryRecv(1<<63, mask, nil); !errors.Is(err, ferry.ErrWouldBlock) {
				return fmt.Errorf("a search for no message gave %w", err)
			}
			time.Sleep(10 * time.Microsecond)
		}
		return nil
	})
	return func() {
		stopped.Store(true)
		must(r, await(r, done))
	}
}

// One side's link may be half set up when its own first send asks for one.
func TestFirstSendsMayMeetAtAnyMoment(t *testing.T) {
	onTwins(t, sessionRoutes, func(r *rig) {
		defer keepBusy(r, r.far.agent)()
		for lag := range 100 {
			must(r, r.peer().Close())
			want(r, errorOf(awaitLoss.try(r.far, nothing{})), ferry.ErrPeerLost)
			r := r.with(r.far)
			first := inBackground(func() error { return r.peer().Send(r.ctx(), 1, nil) })
			for start := time.Now(); time.Since(start) < time.Duration(lag)*8*time.Microsecond; {
				runtime.Gosched()
			}
			must(r, r.far.peer.Send(r.ctx(), 1, nil))
			must(r, await(r, first))
			time.Sleep(5 * time.Millisecond) // for a second link to be refused, which would end the session
			must(r, r.far.peer.Flush(r.ctx()))
			must(r, r.peer().Flush(r.ctx()))
		}
	})
}
