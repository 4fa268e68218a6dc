package opsbench

import (
	"context"
	"fmt"
	"time"

	"github.com/ferry/ferry"
)

// busyPause lies between round trips. A Go timer in an idle process may stretch it to a millisecond.
const busyPause = 200 * time.Microsecond

// Busy describes round trips of 8-byte tagged messages beside a transfer.
type Busy struct {
	// Route and GBPerS are the transfer's.
	Route              string
	GBPerS             float64
	RoundTrips         uint64
	Median, P99, Worst time.Duration
}

// Busy makes paced round trips while one transfer moves the case's buffer a number of times. That
// transfer is posted again until the case's time has passed. The test is Write or Read.
func (c *Client) Busy(ctx context.Context, what Case, times int) (result Busy, err error) {
	if what.Test != Write && what.Test != Read {
		return result, fmt.Errorf("%s is not a transfer", what.Test)
	}
	err = c.with(ctx, what, busy, func(t *trial) error {
		transfer, err := t.newTransfer(times)
		if err != nil {
			return err
		}
		for t.elapsed < t.Time {
			err := t.runBatch(ctx, 1, func(ctx context.Context, _ batch) error {
				trips, err := t.pingBeside(ctx, transfer)
				result.RoundTrips += trips
				return err
			})
			if err != nil {
				return err
			}
		}
		result.Route = transfer.Stats().Route
		result.GBPerS = float64(t.count) * float64(transfer.Stats().Total) / float64(t.elapsed)
		result.Median, result.P99, result.Worst = t.laps.percentile(50), t.laps.percentile(99), t.laps.percentile(100)
		return nil
	})
	return result, err
}

// pingBeside posts the transfer, and starts round trips until that has ended. An empty message then
// ends the echo.
func (t *trial) pingBeside(ctx context.Context, transfer *ferry.Transfer) (trips uint64, err error) {
	if err := transfer.Post(ctx); err != nil {
		return 0, err
	}
	out, in := make([]byte, WordSize), make([]byte, WordSize)
	for ended := false; !ended; {
		trips++
		stamp(out, trips)
		start := time.Now()
		if err := t.peer.Send(ctx, dataTag, out); err != nil {
			return 0, err
		}
		if got, err := t.peer.Recv(ctx, dataTag, wholeTag, in); err != nil || got.Len != len(in) || stampOf(in) != trips {
			return 0, wrongMessage(err, got.Len, in, stampOf(in), trips)
		}
		t.laps.add(time.Since(start))
		time.Sleep(busyPause)
		if ended, err = transfer.Poll(); err != nil {
			return 0, err
		}
	}
	return trips, t.peer.Send(ctx, dataTag, nil)
}

func (e *end) echo(ctx context.Context) error {
	buf := make([]byte, WordSize)
	for {
		got, err := e.peer.Recv(ctx, dataTag, wholeTag, buf)
		if err != nil || got.Len == 0 {
			return err
		}
		if err := e.peer.Send(ctx, dataTag, buf[:got.Len]); err != nil {
			return err
		}
	}
}
