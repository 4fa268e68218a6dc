package lane_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/rail"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/wire"
)

// refuser fails each opening with the next error that it is sent.
type refuser chan error

func (r refuser) Open(*lane.Feed) (lane.Lane, uint64, error) { return nil, 0, <-r }

func (refuser) Fence(uint64) error { return nil }

func TestAJobGetsNoErrorFromAnOpeningForWorkThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals, outcomes := make(refuser, 2), make(chan error)
		g := lane.NewGroup(refusals, []lane.Track{{Rail: rail.New("", 0, "", nil)}}, lane.Shape{Stripes: 1}, transport.Pacer{})
		defer g.Close(fault.ErrClosed)
		start := func(ctx context.Context) {
			j := job(t, wire.Read, make([]byte, 64), 32, 0)
			j.Context = ctx
			go func() { outcomes <- g.Carry(j) }()
			synctest.Wait()
		}
		ctx, cancel := context.WithCancel(t.Context())
		start(ctx)
		cancel()
		testkit.Want(t, <-outcomes, context.Canceled)

		start(t.Context())
		stale, own := errors.New("stale"), errors.New("its own")
		refusals <- stale
		refusals <- own
		testkit.Want(t, <-outcomes, own)
	})
}
