//go:build linux

package conformance

import (
	"context"
	"testing"

	"github.com/ferry/ferry"
)

// shrunken returns a mapping of a file whose second half is gone.
func (r *rig) shrunken(size int) []byte {
	r.Helper()
	a := r.near.make(spec{Medium: mappedFile, Size: int64(size)})
	resizeFile.on(r.near, resizing{a.Number, int64(size / 2)})
	a.model = nil
	return a.backing().bytes
}

func TestALargeMessageFromAShrunkenMappingFailsItsSenderAlone(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range []int{mib, slow} {
			receive := startRecv.on(r.far, wish{1, exactly, size})
			err := r.peer().Send(r.ctx(), 1, r.shrunken(size))
			want(r, err, ferry.ErrOutOfRange)
			r.wantWholeOrNothing(letter{Tag: 1, Size: size}, receive, err)
		}
	})
}

func TestALargeMessageIntoAShrunkenMappingIsLeftForAnotherReceive(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, size := range []int{mib, slow} {
			l := r.letter(1, size)
			r.far.queue(l)
			want(r, errorOf(r.near.agent.Recv(r.ctx(), 1, exactly, r.shrunken(size))), ferry.ErrOutOfRange)
			r.reversed().wantLetters(l)
			r.reversed().wantNoLetters()
		}
	})
}

func TestANilContextIsInvalidAndSendsNothing(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		var none context.Context
		r.far.serve()
		r.talks(1)
		peer, counter, handled := r.peer(), r.words(8), r.far.collect(1)
		c := r.call(r.ctx(), 1, nil, 0)
		m := await(r, handled)
		r.wantAll(ferry.ErrInvalid,
			peer.Send(none, 1, nil), peer.Send(none, 1, make([]byte, large)), peer.SendSync(none, 1, nil),
			peer.SendActive(none, 1, nil, nil), errorOf(peer.Call(none, 1, nil, nil, nil)),
			errorOf(m.Recv(none, nil)), m.Reply(none, nil),
			errorOf(peer.DialStream(none, echoName)), errorOf(peer.FetchAdd(none, counter.Key, 0, 1)))
		for _, from := range r.recipients() {
			r.wantAll(ferry.ErrInvalid,
				errorOf(from.Recv(none, 1, exactly, nil)), errorOf(from.Probe(none, 1, exactly)),
				errorOf(from.Claim(none, 1, exactly)), errorOf(r.later(from.StartRecv(1, exactly, nil)).Wait(none)))
		}
		// A reply that failed must not pass for an empty one.
		m.Finish(nil)
		wantText(r, await(r, c.ended), "reply")
		r.wantNoLetters()
		counter.wantWord(0)
	})
}
