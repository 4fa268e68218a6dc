//go:build linux

package conformance

import (
	"context"
	"testing"

	"github.com/ferry/ferry"
)

func (r *rig) claim(tag uint64) *ferry.Message {
	r.Helper()
	m, err := r.near.agent.Claim(r.ctx(), tag, exactly)
	must(r, err)
	return m
}

func TestAProbeDescribesAMessageAndLeavesIt(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range bothSizes {
			l, ctx := r.letter(0x15, size), r.ctx()
			var waiting []chan error
			var infos [2]ferry.RecvInfo
			for i, from := range r.recipients() {
				want(r, errorOf(from.TryProbe(0, anyTag)), ferry.ErrWouldBlock)
				waiting = append(waiting, inBackground(func() (err error) {
					infos[i], err = from.Probe(ctx, 0x10, 0xF0)
					return err
				}))
			}
			other := r.letter(0x25, 8)
			r.far.queue(other)
			wantSilence(r, waiting...)
			r.far.queue(l)
			for i, from := range r.recipients() {
				must(r, await(r, waiting[i]))
				r.wantFacts(infos[i], l)
				info, err := from.TryProbe(0x10, 0xF0)
				must(r, err)
				r.wantFacts(info, l)
			}
			r.reversed().wantLetters(other, l)
		}
	})
}

func TestProbesAndClaimsThatGiveUpTakeNothing(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, from := range r.recipients() {
			want(r, errorOf(from.Probe(within(r.T, moment/10), 0, anyTag)), context.DeadlineExceeded)
			want(r, errorOf(from.Claim(within(r.T, moment/10), 0, anyTag)), context.DeadlineExceeded)
			want(r, errorOf(from.TryClaim(0, anyTag)), ferry.ErrWouldBlock)
		}
		r.reversed().passEarly(r.letter(1, 8), 8)
	})
}

func TestAClaimedMessageMatchesNoOtherReceive(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for i, size := range []int{0, 100, large, 3 * mib} {
			first, second, ctx := r.letter(1, size), r.letter(1, 8), r.ctx()
			var m *ferry.Message
			claiming := inBackground(func() (err error) {
				m, err = r.recipients()[i%2].Claim(ctx, 1, exactly)
				return err
			})
			wantSilence(r, claiming)
			r.far.queue(first, second)
			must(r, await(r, claiming))
			r.wantFacts(m.Info(), first)
			r.reversed().wantLetters(second)
			wantNoMail.on(r.near, nothing{})

			into := newLanding(m.Info().Len)
			r.landed(into, first)(m.Recv(ctx, into.buf))
			awaitSends.on(r.far, nothing{})
		}
	})
}

func TestAClaimedMessageIsConsumedOnce(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range bothSizes {
			for _, room := range []int{size, size / 2, -1} {
				l := r.letter(1, size)
				number := r.far.queue(l)[0]
				m := r.claim(1)
				if room < 0 {
					m.Discard()
				} else {
					into := newLanding(room)
					r.landed(into, l)(concluded(m.StartRecv(into.buf)))
				}
				awaitSend.on(r.far, number)
				want(r, errorOf(m.Recv(r.ctx(), make([]byte, size))), ferry.ErrInvalid)
				want(r, errorOf(r.atOnce(m.StartRecv(make([]byte, size)))), ferry.ErrInvalid)
				m.Discard()
				r.wantFacts(m.Info(), l)
			}
		}
		r.reversed().wantNoLetters()
	})
}

func TestAClaimedMessageIsStaleOnceItsSenderHasCancelled(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		number := r.far.queue(r.letter(1, large))[0]
		m := r.claim(1)
		cancelSend.fails(r.far, number, context.Canceled)
		want(r, errorOf(m.Recv(r.ctx(), make([]byte, large))), ferry.ErrStale)
		r.reversed().passEarly(r.letter(1, large), large)
	})
}

// On these routes a receive can't end while its sender is stopped.
func TestAClaimedMessageServesOneReceiveAtATime(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		l, abandoned, into := r.letter(1, large), newLanding(large), newLanding(large)
		r.far.queue(l)
		m := r.claim(1)
		r.far.stop()
		want(r, errorOf(m.Recv(within(r.T, moment), abandoned.buf)), context.DeadlineExceeded)
		wantNoMail.on(r.near, nothing{})

		pending := r.later(m.StartRecv(into.buf))
		want(r, errorOf(m.Recv(r.ctx(), abandoned.buf)), ferry.ErrBusy)
		m.Discard()
		r.far.resume()
		r.landed(into, l)(awaitPending(pending))
		r.reversed().wantNoLetters()
		if !allPoison(abandoned.whole) {
			r.Fatal("the buffer of a receive that had ended was written")
		}
	}, longTimeout)
}

func TestAClaimedMessageEndsWithItsSenderOnlyIfItIsLarge(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		l, into := r.letter(1, 100), newLanding(100)
		r.far.queue(l, r.letter(2, large))
		carried, left := r.claim(1), r.claim(2)
		r.far.kill()
		awaitLoss.fails(r.near, nothing{}, ferry.ErrPeerLost)
		r.landed(into, l)(carried.Recv(r.ctx(), into.buf))
		want(r, errorOf(left.Recv(r.ctx(), make([]byte, large))), ferry.ErrPeerLost)
	})
}
