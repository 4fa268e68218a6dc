//go:build linux

package conformance

import (
	"testing"

	"github.com/ferry/ferry"
)

// bystander connects one more child to the near party, whose commands keep their peer.
func (r *rig) bystander() *party {
	r.Helper()
	first := r.peer()
	other := r.with(spawn(r.T).start(r.config)).far
	r.near.peer = first
	return other
}

func TestAReceiveFromOnePeerIgnoresTheOthers(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		other := r.bystander()
		for _, size := range bothSizes {
			early, late, wanted, into := r.letter(1, size), r.letter(1, size), r.letter(1, size), newLanding(size)
			other.queue(early)
			want(r, errorOf(r.peer().TryRecv(0, anyTag, into.buf)), ferry.ErrWouldBlock)
			want(r, errorOf(r.peer().TryProbe(0, anyTag)), ferry.ErrWouldBlock)
			want(r, errorOf(r.peer().TryClaim(0, anyTag)), ferry.ErrWouldBlock)
			want(r, errorOf(r.near.agent.Self().TryProbe(0, anyTag)), ferry.ErrWouldBlock)
			pending := r.later(r.peer().StartRecv(0, anyTag, into.buf))
			other.queue(late)
			r.far.queue(wanted)
			r.landed(into, wanted)(awaitPending(pending))
			for _, l := range []letter{early, late} {
				other.wantDelivery(recvLetter.on(r.near, wish{1, exactly, size}), l, size)
			}
		}
	})
}

// endings are the ways in which a session ends, with the error that the near party then sees.
var endings = []struct {
	name string
	end  func(*rig)
	kind error
}{
	{"killed", func(r *rig) { r.far.kill() }, ferry.ErrPeerLost},
	{"agent closed there", func(r *rig) { closeAgent.on(r.far, nothing{}) }, ferry.ErrPeerLost},
	{"peer closed there", func(r *rig) { closePeer.on(r.far, nothing{}) }, ferry.ErrPeerLost},
	{"peer closed here", func(r *rig) { closePeer.on(r.near, nothing{}) }, ferry.ErrClosed},
}

var closePeer = action(func(n *node, _ nothing) error { return n.peer.Close() })

// onEndings gives the test a function that returns once the near party knows of the end.
func onEndings(t *testing.T, routes []route, test func(r *rig, end func(), kind error)) {
	for _, e := range endings {
		t.Run(e.name, func(t *testing.T) {
			onRoutes(t, routes, func(r *rig) {
				test(r, func() {
					e.end(r)
					awaitLoss.fails(r.near, nothing{}, e.kind)
				}, e.kind)
			}, longTimeout)
		})
	}
}

func TestWhatAPeerHasSentOutlivesItsSession(t *testing.T) {
	onEndings(t, peerRoutes, func(r *rig, end func(), kind error) {
		letters := []letter{r.letter(1, 0), r.letter(2, largestSmall), r.letter(3, 8), r.letter(4, 100)}
		r.far.queue(letters...)
		end()
		into := newLanding(largestSmall)
		want(r, errorOf(r.peer().Recv(r.ctx(), 5, exactly, into.buf)), kind)
		r.landed(into, letters[0])(r.peer().Recv(r.ctx(), 0, anyTag, into.buf))
		r.landed(into, letters[1])(r.near.agent.Recv(r.ctx(), 0, anyTag, into.buf))
		r.landed(into, letters[2])(r.peer().TryRecv(0, anyTag, into.buf))
		r.landed(into, letters[3])(r.claim(4).Recv(r.ctx(), into.buf))
		r.wantNoReceives(r.peer(), kind)
		wantNoMail.on(r.near, nothing{})
	})
}

// The receive is already fetching, and has to go back to waiting.
func TestAReceiveFromAnyPeerOutlivesALargeMessagesSender(t *testing.T) {
	onRoutes(t, sessionRoutes, func(r *rig) {
		other := r.bystander()
		r.far.queue(r.letter(1, large), r.letter(1, large), r.letter(1, large))
		r.far.stop()
		fromIt := r.later(r.peer().StartRecv(1, exactly, make([]byte, large)))
		fromAny := startRecv.on(r.near, wish{1, exactly, large})
		r.far.kill()
		want(r, errorOf(awaitPending(fromIt)), ferry.ErrPeerLost)

		l := r.letter(1, large)
		sendLetters.on(other, []letter{l})
		other.wantDelivery(awaitRecv.on(r.near, fromAny), l, large)
		wantNoMail.on(r.near, nothing{})
	}, longTimeout)
}

func TestASenderKilledInMidFetchIsNeverDeliveredTorn(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		for round := range 3 {
			r.warm()
			l, into := r.letter(1, slow), newLanding(slow)
			r.far.queue(l)
			ctx, peer := r.ctx(), r.peer()
			var info ferry.RecvInfo
			receiving := inBackground(func() (err error) {
				info, err = peer.Recv(ctx, 1, exactly, into.buf)
				return err
			})
			pauseFor(10 * round)
			r.far.kill()
			if err := await(r, receiving); err != nil {
				want(r, err, ferry.ErrPeerLost)
			} else {
				r.landed(into, l)(info, nil)
			}
			r = r.with(spawn(r.T).start(r.config))
		}
	})
}

func TestALostPeerFreesWhatItsMessagesNeeded(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.near.serve()
		counter := r.reversed().words(8)
		r.leaksNothingToALostPeer(func(r *rig) {
			clearWord.on(r.near, counter.Number)
			converse.on(r.far, conversation{Rounds: 2, Small: r.letter(0, 8), Large: r.letter(0, large), Counter: counter.Key})
			dialStream.on(r.far, echoName)
			r.far.queue(r.letter(1, large))
		})
	})
}

func TestASilentPeerEndsWhatWaitsForIt(t *testing.T) {
	base := newRig(t, selfRoute, impatient)
	var waiting []chan error
	var silent []*party
	// The routes wait together, to save time.
	for _, route := range availableRoutes(t, sessionRoutes) {
		r := (&rig{T: t, route: route, near: base.near}).with(spawn(t).start(route.config()))
		waiting, silent = append(waiting, r.startWaiters()...), append(silent, r.far)
	}
	for _, p := range silent {
		p.stop()
	}
	for i, waiter := range waiting {
		t.Log("waiter", i)
		want(t, await(t, waiter), ferry.ErrPeerLost)
	}
}
