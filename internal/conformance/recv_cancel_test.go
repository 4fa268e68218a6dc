//go:build linux

package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// slow is a size whose fetch lasts long enough to be interrupted.
const slow = 6 * mib

// interruptedSizes alternate, since a middling message may travel in another way than a long one.
var interruptedSizes = []int{slow, large, slow, mib, slow, large, slow, mib}

func TestACancelledReceiveLosesNothing(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range bothSizes {
			into := newLanding(size)
			want(r, errorOf(r.near.agent.Recv(within(r.T, moment/10), 1, exactly, into.buf)), context.DeadlineExceeded)
			r.later(r.peer().StartRecv(1, exactly, into.buf)).Cancel()
			l := r.letter(1, size)
			r.far.queue(l)
			if !allPoison(into.whole) {
				r.Fatal("the buffer of a receive that had ended was written")
			}

			info, err := r.near.agent.Recv(endedContext(), 1, exactly, into.buf)
			if errors.Is(err, context.Canceled) {
				info, err = r.near.agent.Recv(r.ctx(), 1, exactly, into.buf)
			}
			r.landed(into, l)(info, err)
		}
		r.reversed().wantNoLetters()
	})
}

func TestDeadlinesThatRaceWithArrivalsLoseAndRepeatNothing(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		var letters []letter
		for i := range 200 {
			letters = append(letters, r.letter(uint64(i), []int{8, 8, 8, largestSmall + 1}[i%4]))
		}
		data, bound := r.far.written(r.letter(0, 2*largestSmall)), r.ctx()
		sending := inBackground(func() (err error) {
			for i := 0; i < len(letters) && err == nil; i++ {
				pauseFor(i % 8)
				err = r.far.peer.Send(bound, letters[i].Tag, data[:letters[i].Size])
			}
			return err
		})
		buf := make([]byte, len(data))
		for _, l := range letters {
			info, err := ferry.RecvInfo{}, context.DeadlineExceeded
			for limit := time.Microsecond; errors.Is(err, context.DeadlineExceeded) && bound.Err() == nil; limit *= 2 {
				ctx, cancel := context.WithTimeout(bound, limit)
				info, err = r.near.agent.Recv(ctx, 0, anyTag, buf)
				cancel()
			}
			must(r, wantEcho("a message", buf[:info.Len], data[:l.Size], err))
			r.wantFacts(info, l)
		}
		must(r, await(r, sending))
		r.reversed().wantNoLetters()
	})
}

// interruptReceives cancels large receives at varying points, between calls to before and after.
func (r *rig) interruptReceives(before, after func()) {
	r.warm()
	for round, size := range interruptedSizes {
		first, second, into := r.letter(1, size), r.letter(1, 8), newLanding(size)
		r.far.queue(first, second)
		info, pending, err := r.near.agent.StartRecv(1, exactly, into.buf)
		pauseFor(3 * round)
		before()
		if pending != nil {
			info, err = pending.Wait(endedContext())
		}
		if errors.Is(err, context.Canceled) {
			fillWithPoison(into.buf)
			after()
			r.reversed().wantLetters(first)
		} else {
			r.landed(into, first)(info, err)
			fillWithPoison(into.buf)
			after()
		}
		r.reversed().wantLetters(second)
		r.reversed().wantNoLetters()
		if !allPoison(into.whole) {
			r.Fatal("the buffer of a receive that had ended was written")
		}
	}
}

func TestAMessageKeepsItsPlaceWhenItsFetchIsCancelled(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) { r.interruptReceives(func() {}, func() {}) })
}

func TestCancellingAFetchNeedsNothingOfAStoppedSender(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) { r.interruptReceives(r.far.stop, r.far.resume) }, longTimeout)
}

func TestACancelledFetchHandsItsMessageToTheNextReceive(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		l, into := r.letter(1, large), newLanding(large)
		r.far.queue(l)
		r.far.stop()
		first := r.later(r.near.agent.StartRecv(1, exactly, make([]byte, large)))
		second := r.later(r.peer().StartRecv(0, anyTag, into.buf))
		first.Cancel()
		r.far.resume()
		r.landed(into, l)(awaitPending(second))
		r.reversed().wantNoLetters()
	}, longTimeout)
}
