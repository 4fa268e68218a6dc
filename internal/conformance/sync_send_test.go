//go:build linux

package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

func TestASynchronousSendEndsOnlyOnceReceived(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range []int{0, 100, large} {
			l, into := r.letter(1, size).synchronous(), newLanding(size)
			number := r.far.queue(l)[0]
			must(r, errorOf(r.near.agent.Probe(r.ctx(), 1, exactly)))
			time.Sleep(moment)
			if sendHasEnded.on(r.far, number) {
				r.Fatalf("a send of %d bytes has ended before its receive", size)
			}
			r.landed(into, l)(r.near.agent.Recv(r.ctx(), 1, exactly, into.buf))
			awaitSend.on(r.far, number)
			r.passLate(l, size)
		}
	})
}

func TestSendSyncWaitsForALateReceive(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		l, ctx := r.letter(1, 8), r.ctx()
		sending := inBackground(func() error { return r.peer().SendSync(ctx, 1, l.bytes()) })
		wantSilence(r, sending)
		r.wantLetters(l)
		must(r, await(r, sending))
	})
}

func TestASynchronousSendThatGivesUpIsWithdrawn(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		r.warm()
		for _, size := range bothSizes {
			data := r.near.written(r.letter(1, size))
			want(r, r.peer().SendSync(within(r.T, moment), 1, data), context.DeadlineExceeded)
			cancelSend.fails(r.near, r.near.queue(r.letter(1, size).synchronous())[0], context.Canceled)
			r.passEarly(r.letter(1, 8), 8)
		}
		r.wantNoLetters()
	})
}

func TestEveryWayToConsumeAMessageEndsItsSynchronousSend(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		agent := r.near.agent
		for _, size := range bothSizes {
			buf := make([]byte, size)
			for _, consume := range []func(){
				func() {
					must(r, errorOf(eventually(func() (ferry.RecvInfo, error) { return agent.TryRecv(1, exactly, buf) })))
				},
				func() { must(r, errorOf(concluded(agent.StartRecv(1, exactly, buf)))) },
				func() { must(r, errorOf(r.claim(1).Recv(r.ctx(), buf))) },
				func() { r.claim(1).Discard() },
			} {
				number := r.far.queue(r.letter(1, size).synchronous())[0]
				consume()
				awaitSend.on(r.far, number)
			}
		}
	})
}

// A TryRecv that only has the bytes fetched has not taken the message.
func TestFetchingInTheBackgroundDoesNotEndASynchronousSend(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		l, into := r.letter(1, large).synchronous(), newLanding(large)
		number := r.far.queue(l)[0]
		want(r, errorOf(r.near.agent.TryRecv(1, exactly, into.buf)), ferry.ErrWouldBlock)
		time.Sleep(moment)
		if sendHasEnded.on(r.far, number) {
			r.Fatal("the send has ended before its receive")
		}
		r.reversed().wantLetters(l)
		awaitSend.on(r.far, number)
	})
}
