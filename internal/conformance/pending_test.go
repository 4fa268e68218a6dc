//go:build linux

package conformance

import (
	"context"
	"errors"
	"testing"

	"github.com/ferry/ferry"
)

func (r *rig) wantUnderWay(pending *ferry.Pending) {
	r.Helper()
	if info, ended, err := pending.Poll(); ended || err != nil || info != (ferry.RecvInfo{}) || isClosed(pending.Done()) {
		r.Fatalf("an operation that can't have ended gives %+v, %v and error %v", info, ended, err)
	}
}

// results waits on Done alone, and then checks that nothing changes what a Pending says.
func (r *rig) results(pending *ferry.Pending) (ferry.RecvInfo, error) {
	r.Helper()
	await(r, pending.Done())
	info, err := pending.Wait(endedContext())
	pending.Cancel()
	again, ended, errAgain := pending.Poll()
	if !ended || again != info || (err == nil) != (errAgain == nil) || err != nil && err.Error() != errAgain.Error() {
		r.Fatalf("Wait gave %+v and %v, then Poll %+v, %v and %v", info, err, again, ended, errAgain)
	}
	return info, err
}

func TestAReceiveOfAWaitingSmallMessageEndsAtOnce(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, from := range r.recipients() {
			for _, size := range []int{0, 100, largestSmall} {
				for _, room := range []int{size, size / 2} {
					l, claimed, into := r.letter(0x1F, size), r.letter(2, size), newLanding(room)
					r.far.queue(l, claimed)
					r.landed(into, l)(r.atOnce(from.StartRecv(0x10, 0xF0, into.buf)))
					r.landed(into, claimed)(r.atOnce(r.claim(2).StartRecv(into.buf)))
				}
			}
		}
	})
}

func TestAPendingReceiveGivesTheSameFactsLater(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, from := range r.recipients() {
			for _, size := range bothSizes {
				for _, room := range []int{size, size / 2} {
					l, into := r.letter(0x1F, size), newLanding(room)
					pending := r.later(from.StartRecv(0x10, 0xF0, into.buf))
					r.wantUnderWay(pending)
					sendLetters.on(r.far, []letter{l})
					r.landed(into, l)(r.results(pending))
				}
			}
		}
	})
}

func TestPollingAloneSeesAReceiveThrough(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range bothSizes {
			l, into := r.letter(1, size), newLanding(size)
			pending := r.later(r.near.agent.StartRecv(1, exactly, into.buf))
			startSend.on(r.far, l)
			r.landed(into, l)(eventually(func() (ferry.RecvInfo, error) {
				if info, ended, err := pending.Poll(); ended {
					return info, err
				}
				return ferry.RecvInfo{}, ferry.ErrWouldBlock
			}))
		}
	})
}

func TestEveryWaiterOfAPendingGetsItsResults(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		l, ctx := r.letter(1, 8), r.ctx()
		pending := r.later(r.near.agent.StartRecv(1, exactly, make([]byte, 8)))
		var infos [3]ferry.RecvInfo
		var waiting []chan error
		for i := range infos {
			waiting = append(waiting, inBackground(func() (err error) {
				infos[i], err = pending.Wait(ctx)
				return err
			}))
		}
		wantSilence(r, waiting...)
		sendLetters.on(r.far, []letter{l})
		for i := range infos {
			must(r, await(r, waiting[i]))
			r.wantFacts(infos[i], l)
		}
	})
}

func TestASmallSendEndsAtOnceAndAnyOtherGivesItsFactsLater(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		r.warm()
		small := r.letter(1, 100)
		if pending, err := r.peer().StartSend(1, small.bytes()); pending != nil || err != nil {
			r.Fatalf("a small send gives Pending %p and error %v", pending, err)
		}
		r.wantLetters(small)

		for _, l := range []letter{r.letter(2, large), r.letter(3, 100).synchronous()} {
			start := r.peer().StartSend
			if l.Sync {
				start = r.peer().StartSendSync
			}
			pending := r.sentLater(start(l.Tag, r.near.written(l)))
			r.wantUnderWay(pending)
			r.wantLetters(l)
			info, err := r.results(pending)
			must(r, err)
			r.wantFacts(info, l)
		}
	})
}

func TestCancelAndWaitsContextEndAPending(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, start := range []func() *ferry.Pending{
			func() *ferry.Pending { return r.later(r.near.agent.StartRecv(1, exactly, nil)) },
			func() *ferry.Pending { return r.later(r.peer().StartRecv(1, exactly, nil)) },
			func() *ferry.Pending { return r.sentLater(r.peer().StartSendSync(1, nil)) },
			func() *ferry.Pending { return r.sentLater(r.peer().StartSend(1, make([]byte, large))) },
		} {
			cancelled := start()
			cancelled.Cancel()
			if !isClosed(cancelled.Done()) {
				r.Fatal("Cancel returns before the end")
			}
			want(r, errorOf(r.results(cancelled)), context.Canceled)

			expired := start()
			want(r, errorOf(expired.Wait(within(r.T, moment/10))), context.DeadlineExceeded)
			if _, ended, err := expired.Poll(); !ended || err == nil {
				r.Fatalf("after Wait has given up, Poll gives %v and error %v", ended, err)
			}
		}
		r.passEarly(r.letter(1, 8), 8)
		r.reversed().passEarly(r.letter(1, 8), 8)
	})
}

// The link to a stopped receiver fills up, so that sends turn from ending at once to queueing.
func TestSendsThatQueueKeepTheirOrder(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.warm()
		r.far.stop()
		var letters []letter
		for queued := false; !queued; {
			letters = append(letters, r.letter(1, largestSmall))
			queued = !sendHasEnded.on(r.near, startSend.on(r.near, letters[len(letters)-1]))
		}
		for _, size := range []int{8, large, largestSmall, 0} {
			letters = append(letters, r.letter(1, size))
			startSend.on(r.near, letters[len(letters)-1])
		}

		// The kernel may find more room in a socket at any time.
		impatient := r.letter(1, 8)
		if err := r.peer().Send(within(r.T, moment), 1, impatient.bytes()); !errors.Is(err, context.DeadlineExceeded) {
			must(r, err)
			letters = append(letters, impatient)
		}
		r.far.resume()
		letters = append(letters, r.letter(1, 8))
		sendLetters.on(r.near, letters[len(letters)-1:])
		r.wantLetters(letters...)
		r.wantNoLetters()
	}, longTimeout)
}
