package opsbench

import (
	"context"

	"github.com/ferry/ferry"
)

// The loops in this package repeat their few lines, so that no call of ours lies between two of
// ferry's.

func (e *end) ping(ctx context.Context, b batch, laps *histogram) error {
	peer, out, in := e.peer, e.out, e.in
	for n := b.First; n <= b.Last; n++ {
		stamp(out, n)
		if err := peer.Send(ctx, dataTag, out); err != nil {
			return err
		}
		if got, err := peer.Recv(ctx, dataTag, wholeTag, in); err != nil || got.Len != len(in) || stampOf(in) != n {
			return wrongMessage(err, got.Len, in, stampOf(in), n)
		}
		laps.lap()
	}
	return nil
}

func (e *end) pong(ctx context.Context, b batch) error {
	peer, out, in := e.peer, e.out, e.in
	for n := b.First; n <= b.Last; n++ {
		if got, err := peer.Recv(ctx, dataTag, wholeTag, in); err != nil || got.Len != len(in) || stampOf(in) != n {
			return wrongMessage(err, got.Len, in, stampOf(in), n)
		}
		stamp(out, n)
		if err := peer.Send(ctx, dataTag, out); err != nil {
			return err
		}
	}
	return nil
}

func (e *end) sendTagged(ctx context.Context, b batch) error {
	peer, out := e.peer, e.out
	if e.large() {
		return e.sendWindow(ctx, b, func(n uint64) (*ferry.Pending, error) { return peer.StartSend(windowTag|n, out) })
	}
	for n := b.First; n <= b.Last; n++ {
		stamp(out, n)
		if err := peer.Send(ctx, dataTag, out); err != nil {
			return err
		}
	}
	return nil
}

func (e *end) receiveTagged(ctx context.Context, b batch) error {
	if e.large() {
		return e.receiveWindow(ctx, b)
	}
	peer, in := e.peer, e.in
	for n := b.First; n <= b.Last; n++ {
		if got, err := peer.Recv(ctx, dataTag, wholeTag, in); err != nil || got.Len != len(in) || stampOf(in) != n {
			return wrongMessage(err, got.Len, in, stampOf(in), n)
		}
	}
	return nil
}
