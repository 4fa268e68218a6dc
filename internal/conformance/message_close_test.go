//go:build linux

package conformance

import (
	"context"
	"io"
	"testing"

	"github.com/ferry/ferry"
)

const (
	deafID   = 1001
	deafName = "deaf"
)

// beDeaf makes a party take active messages and streams, and do nothing with them.
var beDeaf = action(func(n *node, _ nothing) error {
	if _, err := n.agent.ListenStream(deafName); err != nil {
		return err
	}
	return n.agent.Handle(deafID, (ferry.ActiveMessage).Keep)
})

// startWaiters starts every kind of operation that waits for the near party's peer.
func (r *rig) startWaiters() (waiting []chan error) {
	r.Helper()
	beDeaf.on(r.far, nothing{})
	dialStream.on(r.near, deafName)
	ctx, peer, stream, data := context.Background(), r.peer(), r.near.stream, r.near.written(r.letter(0, 2*mib))
	for _, wait := range []func() error{
		func() error { return errorOf(peer.Recv(ctx, 9, exactly, nil)) },
		func() error { return errorOf(concluded(peer.StartRecv(9, exactly, nil))) },
		func() error { return errorOf(peer.Probe(ctx, 9, exactly)) },
		func() error { return errorOf(peer.Claim(ctx, 9, exactly)) },
		func() error { return peer.Send(ctx, 8, data) },
		func() error { return sent(peer.StartSend(8, data)) },
		func() error { return peer.SendSync(ctx, 8, nil) },
		func() error { return peer.SendActive(ctx, deafID, nil, data) },
		func() error { return errorOf(peer.Call(ctx, deafID, nil, nil, nil)) },
		func() error { return errorOf(stream.Read(make([]byte, 1))) },
		func() error { return errorOf(stream.Write(data)) },
	} {
		waiting = append(waiting, inBackground(wait))
	}
	wantSilence(r, waiting...)
	return waiting
}

func (r *rig) wantAll(kind error, errs ...error) {
	r.Helper()
	for i, err := range errs {
		r.Log("operation", i)
		want(r, err, kind)
	}
}

func (r *rig) wantNoReceives(from recipient, kind error) {
	r.Helper()
	ctx := r.ctx()
	r.wantAll(kind,
		errorOf(from.Recv(ctx, 9, exactly, nil)), errorOf(from.TryRecv(9, exactly, nil)),
		errorOf(r.atOnce(from.StartRecv(9, exactly, nil))),
		errorOf(from.Probe(ctx, 9, exactly)), errorOf(from.TryProbe(9, exactly)),
		errorOf(from.Claim(ctx, 9, exactly)), errorOf(from.TryClaim(9, exactly)))
}

// wantNoTalk checks that nothing can be sent on a session that has ended.
func (r *rig) wantNoTalk(counter ferry.Key, kind error) {
	r.Helper()
	ctx, peer := r.ctx(), r.peer()
	refused := func(pending *ferry.Pending, err error) error {
		return errorOf(r.atOnce(ferry.RecvInfo{}, pending, err))
	}
	r.wantAll(kind,
		peer.Send(ctx, 1, nil), peer.Send(ctx, 1, make([]byte, large)), peer.SendSync(ctx, 1, nil),
		refused(peer.StartSend(1, nil)), refused(peer.StartSendSync(1, nil)),
		peer.SendActive(ctx, deafID, nil, nil), refused(peer.StartSendActive(deafID, nil, nil)),
		errorOf(peer.Call(ctx, deafID, nil, nil, nil)),
		errorOf(peer.DialStream(ctx, deafName)), errorOf(peer.FetchAdd(ctx, counter, 0, 1)))
}

func TestTheEndOfASessionEndsWhatWaitsForItAndNothingElse(t *testing.T) {
	onEndings(t, peerRoutes, func(r *rig, end func(), kind error) {
		counter := r.words(8).Key
		must(r, r.near.addOne(r.ctx(), counter, 0))
		fromAny := startRecv.on(r.near, wish{9, exactly, 8})
		waiting := r.startWaiters()
		end()
		for i, waiter := range waiting {
			r.Log("waiter", i)
			want(r, await(r, waiter), kind)
		}
		r.wantNoTalk(counter, kind)

		l := r.letter(9, 8)
		must(r, r.near.agent.Self().Send(r.ctx(), l.Tag, l.bytes()))
		r.near.wantDelivery(awaitRecv.on(r.near, fromAny), l, l.Size)
	})
}

func TestClosingAnAgentEndsEveryWaiter(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		agent, ctx, counter := r.near.agent, context.Background(), r.words(8).Key
		must(r, r.near.addOne(ctx, counter, 0))
		listener := r.near.listener("idle")
		waiting := []chan error{
			inBackground(func() error { return errorOf(agent.Recv(ctx, 9, exactly, nil)) }),
			inBackground(func() error { return errorOf(concluded(agent.StartRecv(9, exactly, nil))) }),
			inBackground(func() error { return errorOf(agent.Probe(ctx, 9, exactly)) }),
			inBackground(func() error { return errorOf(agent.Claim(ctx, 9, exactly)) }),
			inBackground(func() error { return errorOf(listener.Accept()) }),
		}
		waiting = append(waiting, r.startWaiters()...)
		must(r, agent.Close())
		for i, waiter := range waiting {
			r.Log("waiter", i)
			want(r, await(r, waiter), ferry.ErrClosed)
		}
		r.wantNoReceives(agent, ferry.ErrClosed)
		r.wantNoTalk(counter, ferry.ErrClosed)
		r.wantAll(ferry.ErrClosed, errorOf(agent.ListenStream("late")), agent.Handle(1, (ferry.ActiveMessage).Keep))
	})
}

// A farewell is all that a party sends just before it closes.
type farewell struct {
	Letters    []letter
	WholeAgent bool
}

var bidFarewell = action(func(n *node, f farewell) error {
	return patiently(func(ctx context.Context) error {
		for _, l := range f.Letters {
			data := l.bytes()
			for _, err := range []error{n.peer.Send(ctx, l.Tag, data), n.peer.SendActive(ctx, 1, nil, data), errorOf(n.stream.Write(data))} {
				if err != nil {
					return err
				}
			}
		}
		if f.WholeAgent {
			return n.agent.Close()
		}
		return n.peer.Close()
	})
})

func TestClosingDeliversWhatWasSent(t *testing.T) {
	for name, wholeAgent := range map[string]bool{"peer": false, "agent": true} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, peerRoutes, func(r *rig) {
				f, handled := farewell{WholeAgent: wholeAgent}, r.near.collect(1)
				var streamed []byte
				for i := range 30 {
					f.Letters = append(f.Letters, r.letter(uint64(i), 30*kib))
					streamed = append(streamed, f.Letters[i].bytes()...)
				}
				stream := r.acceptFromFar()
				bidFarewell.on(r.far, f)
				awaitLoss.fails(r.near, nothing{}, ferry.ErrPeerLost)

				r.reversed().wantLetters(f.Letters...)
				for _, l := range f.Letters {
					payload, _ := await(r, handled).Payload()
					must(r, wantEcho("an active message", payload, l.bytes(), nil))
				}
				got, err := io.ReadAll(stream)
				want(r, err, ferry.ErrPeerLost)
				must(r, wantEcho("a stream", got, streamed, nil))
			})
		})
	}
}

func TestASessionsOnlyMessageSurvivesAnImmediateClose(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		for round := range 6 {
			l, sender := r.letter(1, 8), r
			if round%2 == 1 {
				sender = r.reversed()
			}
			sendLetters.on(sender.near, []letter{l})
			closePeer.on(sender.near, nothing{})
			sender.wantLetters(l)
			awaitLoss.fails(sender.far, nothing{}, ferry.ErrPeerLost)
			r = r.with(r.far)
		}
	})
}

func TestClosingLeavesMessagesForAStoppedPeerAndDoesNotWait(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		r.warm()
		r.far.stop()
		letters := []letter{r.letter(1, 8), r.letter(2, 10*kib)}
		sendLetters.on(r.near, letters)
		must(r, await(r, inBackground(r.near.agent.Close)))
		r.far.resume()
		awaitLoss.fails(r.far, nothing{}, ferry.ErrPeerLost)
		r.wantLetters(letters...)
	}, longTimeout)
}
