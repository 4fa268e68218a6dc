//go:build linux

package conformance

import (
	"context"
	"errors"
	"testing"
)

// wantWholeOrNothing follows a send that has ended with that outcome by a short one. The far party's
// posted receive gets one of the two, and a torn message is neither.
func (r *rig) wantWholeOrNothing(l letter, receive int, outcome error) {
	r.Helper()
	next := r.letter(l.Tag, 8)
	sendLetters.on(r.near, []letter{next})
	if got := awaitRecv.on(r.far, receive); outcome == nil || got.Len != next.Size {
		r.near.wantDelivery(got, l, l.Size)
		r.wantLetters(next)
	} else {
		r.near.wantDelivery(got, next, l.Size)
	}
	r.wantNoLetters()
}

// interruptSends cancels large sends at varying points, and spoils their bytes before it calls after.
func (r *rig) interruptSends(before, after func()) {
	r.warm()
	for round, size := range interruptedSizes {
		l := r.letter(1, size)
		receive := startRecv.on(r.far, wish{1, exactly, size})
		number := startSend.on(r.near, l)
		pauseFor(3 * round)
		before()
		_, err := cancelSend.try(r.near, number)
		wantEither(r, err, nil, context.Canceled)
		after()
		r.wantWholeOrNothing(l, receive, err)
	}
}

func TestACancelledSendIsNeverDeliveredTorn(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) { r.interruptSends(func() {}, func() {}) })
}

func TestCancellingASendNeedsNothingOfAStoppedReceiver(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) { r.interruptSends(r.far.stop, r.far.resume) }, longTimeout)
}

// A receiver that is copying has not yet heard of the cancel. The sender spoils only the last byte,
// which takes no time and is read last, so the receiver must check once it has finished.
func TestASendCancelledUnderItsReceiversHandsIsNotDelivered(t *testing.T) {
	const rounds, size = 200, 500 * kib
	onTwins(t, allRoutes, func(r *rig) {
		r.warm()
		ctx, data, buf := r.ctx(), r.near.written(r.letter(1, size)), make([]byte, size)
		receiving := inBackground(func() error {
			for round := 0; round < rounds; {
				info, err := r.far.agent.Recv(ctx, 1, exactly, buf)
				switch {
				case err != nil:
					return err
				case info.Len == 0:
					round++
					if err := info.From.Send(ctx, 2, nil); err != nil {
						return err
					}
				case buf[size-1] == poison:
					r.Errorf("round %d has delivered what was written after the cancel", round)
				}
			}
			return nil
		})
		for round := range rounds {
			data[size-1] = 0
			pending, err := r.peer().StartSend(1, data)
			pauseFor(round % 10)
			if must(r, err); pending != nil {
				pending.Cancel()
			}
			data[size-1] = poison
			must(r, r.peer().Send(ctx, 1, nil))
			must(r, errorOf(r.peer().Recv(ctx, 2, exactly, nil)))
		}
		must(r, await(r, receiving))
	})
}

// The receiver learns of the message only when its bytes are gone.
func TestASendThatExpiresBeforeItsReceiverWakesIsNotDelivered(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.warm()
		l := r.letter(1, large)
		receive, data := startRecv.on(r.far, wish{1, exactly, large}), r.near.written(l)
		r.far.stop()
		err := r.peer().Send(within(r.T, moment), 1, data)
		want(r, err, context.DeadlineExceeded)
		fillWithPoison(data)
		r.far.resume()
		r.wantWholeOrNothing(l, receive, err)
	}, longTimeout)
}

func TestASmallSendThatFailsNeverArrives(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for range 2 { // on a cold session and on a warm one
			l := r.letter(1, 8)
			if err := r.peer().Send(endedContext(), 1, l.bytes()); !errors.Is(err, context.Canceled) {
				must(r, err)
				r.wantLetters(l)
			}
			r.passEarly(r.letter(1, 8), 8)
		}
		r.wantNoLetters()
	})
}
