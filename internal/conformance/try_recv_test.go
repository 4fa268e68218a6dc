//go:build linux

package conformance

import (
	"errors"
	"testing"

	"github.com/ferry/ferry"
)

func TestTryRecvGivesASmallMessageAtOnce(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, from := range r.recipients() {
			for _, size := range []int{0, 100, largestSmall} {
				for _, room := range []int{size, size / 2} {
					l, into := r.letter(1, size), newLanding(room)
					want(r, errorOf(from.TryRecv(0, anyTag, into.buf)), ferry.ErrWouldBlock)
					r.far.queue(l)
					want(r, errorOf(from.TryRecv(2, exactly, into.buf)), ferry.ErrWouldBlock)
					r.landed(into, l)(from.TryRecv(1, exactly, into.buf))
				}
			}
		}
	})
}

// Each call has a buffer of its own, since one that would block must leave nothing running in it.
func TestTryRecvGivesALargeMessageInTheEndAndSkipsNone(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		letters := []letter{r.letter(1, large), r.letter(1, 8), r.letter(1, mib), r.letter(1, large), r.letter(1, 0)}
		r.far.queue(letters...)
		var refused []landing
		for i, l := range letters {
			var into landing
			info, err := eventually(func() (ferry.RecvInfo, error) {
				into = newLanding(large)
				info, err := r.recipients()[i%2].TryRecv(1, exactly, into.buf)
				if errors.Is(err, ferry.ErrWouldBlock) && len(refused) < 50 {
					fillWithPoison(into.buf)
					refused = append(refused, into)
				}
				return info, err
			})
			r.landed(into, l)(info, err)
		}
		r.reversed().wantNoLetters()
		for _, into := range refused {
			if !allPoison(into.whole) {
				r.Fatal("a buffer was written after ErrWouldBlock")
			}
		}
	})
}

func TestAMessageThatTryRecvCouldNotFinishIsLeftForAnyone(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for round := range 12 {
			first, second, into := r.letter(1, large), r.letter(1, 8), newLanding(large)
			r.far.queue(first, second)
			info, err := r.near.agent.TryRecv(1, exactly, into.buf)
			if errors.Is(err, ferry.ErrWouldBlock) {
				pauseFor(2 * round)
				if round%2 == 0 {
					info, err = r.near.agent.Recv(r.ctx(), 0, anyTag, into.buf)
				} else {
					info, err = r.claim(1).Recv(r.ctx(), into.buf)
				}
			}
			r.landed(into, first)(info, err)
			r.reversed().wantLetters(second)
		}
		r.reversed().wantNoLetters()
	})
}

func TestTryRecvDoesNotWaitForAStoppedSender(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		first, second, into := r.letter(1, large), r.letter(2, 8), newLanding(large)
		r.far.queue(first, second)
		r.far.stop()
		for range 3 {
			want(r, errorOf(r.near.agent.TryRecv(0, anyTag, into.buf)), ferry.ErrWouldBlock)
		}
		r.landed(into, second)(r.near.agent.TryRecv(2, exactly, into.buf))
		r.far.resume()
		r.reversed().wantLetters(first)
	}, longTimeout)
}
