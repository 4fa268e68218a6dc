//go:build linux

package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// These tests end things at varying points of a first run, while it still fetches keys and opens
// connections.
const churnRounds = 24

// pauseFor spins, since a sleep is too coarse.
func pauseFor(round int) {
	for start := time.Now(); time.Since(start) < time.Duration(round*round)*2*time.Microsecond; {
	}
}

func TestClosingARegionDuringItsFirstUse(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		local := r.local(256 * kib)
		for round := range churnRounds {
			remote := r.remote(256 * kib)
			transfer := r.post(r.ctx(), between(ferry.Read, local, remote))
			pauseFor(round)
			remote.discard()
			if err := transfer.Wait(); err != nil {
				want(r, err, ferry.ErrStale)
			} else {
				local.model = remote.model
				local.verify()
			}
			want(r, runToEnd(transfer), ferry.ErrStale)
		}
	})
}

func TestEndingASessionDuringItsFirstUse(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		local, remote := r.local(256*kib), r.remote(256*kib)
		for round := range churnRounds {
			j := between(bothOps[round%2], local, remote)
			transfer := r.post(r.ctx(), j)
			pauseFor(round)
			must(r, r.peer().Close())
			wantEither(r, transfer.Wait(), nil, ferry.ErrClosed)

			r.near.dial(r.far.Ticket)
			local.refill()
			remote.refill()
			if round%3 == 0 {
				r.run(j)
			}
		}
		r.verify()
	})
}

func TestCancellingDuringASessionsFirstUse(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		local, remote := r.local(256*kib), r.remote(256*kib)
		for round := range churnRounds {
			j := between(bothOps[round%2], local, remote)
			ctx, cancel := context.WithCancel(r.ctx())
			transfer := r.post(ctx, j)
			pauseFor(round)
			cancel()
			wantEither(r, transfer.Wait(), nil, context.Canceled)

			must(r, r.peer().Flush(r.ctx()))
			local.refill()
			remote.refill()
			r.run(j)
			must(r, r.peer().Close())
			r.near.dial(r.far.Ticket)
		}
	})
}
