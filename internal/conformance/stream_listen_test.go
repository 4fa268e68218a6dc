//go:build linux

package conformance

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

const acceptBacklog, streamsPerPeer = 1024, 4096

func TestAStreamsNameMustHaveAListener(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		dialStream.fails(r.far, "door", ferry.ErrNotFound)
		listener := r.near.listener("door")
		dialStream.fails(r.far, "doo", ferry.ErrNotFound)
		want(r, errorOf(r.near.agent.ListenStream("door")), ferry.ErrBusy)
		dialStream.on(r.far, "door")
		must(r, listener.Close())
		dialStream.fails(r.far, "door", ferry.ErrNotFound)

		r.near.listener("door")
		_ = listener.Close() // must spare its successor
		dialStream.on(r.far, "door")
	})
}

func TestAStreamsNameHasFrom1To255Bytes(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		for _, name := range []string{"x", strings.Repeat("x", 255)} {
			r.near.listener(name)
			dialStream.on(r.far, name)
		}
		for _, name := range []string{"", strings.Repeat("x", 256), strings.Repeat("x", mib)} {
			wantEither(r, errorOf(r.near.agent.ListenStream(name)), ferry.ErrInvalid, ferry.ErrLimit)
			if _, err := dialStream.try(r.far, name); !errors.Is(err, ferry.ErrNotFound) {
				wantEither(r, err, ferry.ErrInvalid, ferry.ErrLimit)
			}
		}
		must(r, r.peer().Err())
	})
}

func TestADialNeedsNoAcceptAndOutlivesItsContext(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		listener := r.far.listener("door")
		for i := range byte(3) {
			ctx, cancel := context.WithCancel(r.ctx())
			stream, err := r.peer().DialStream(ctx, "door")
			cancel()
			must(r, err)
			r.put(stream, []byte{i})
			must(r, stream.Close())
		}
		for i := range byte(3) {
			stream, err := patientStream(listener.Accept())
			must(r, err)
			r.wantBytes(stream, []byte{i})
			r.wantEOF(stream)
		}
	})
}

func TestClosingAListenerEndsOnlyWhatItHasNotHandedOut(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		idle, listener := r.far.listener("idle"), r.far.listener("door")
		accepting := inBackground(func() error { return errorOf(idle.Accept()) })
		wantSilence(r, accepting)
		must(r, idle.Close())
		want(r, await(r, accepting), net.ErrClosed)

		dialStream.on(r.near, "door")
		served := r.near.stream
		accepted, err := patientStream(listener.Accept())
		must(r, err)
		dialStream.on(r.near, "door")
		must(r, listener.Close())
		r.wantNetError(errorOf(listener.Accept()), false, net.ErrClosed, ferry.ErrClosed)
		r.wantNetError(errorOf(r.near.stream.Read(make([]byte, 1))), false, io.ErrClosedPipe)
		r.put(served, []byte("hello"))
		r.wantBytes(accepted, []byte("hello"))
	})
}

func TestAListenerHoldsALimitedNumberOfStreams(t *testing.T) {
	onTwins(t, linkRoutes, func(r *rig) {
		listener := r.far.listener("door")
		for range acceptBacklog {
			dialStream.on(r.near, "door")
		}
		dialStream.fails(r.near, "door", ferry.ErrLimit)
		r.acceptFromFar()
		must(r, errorOf(listener.Accept()))
		dialStream.on(r.near, "door")
	})
}

func TestAnAgentHoldsALimitedNumberOfStreamsToAPeer(t *testing.T) {
	onTwins(t, linkRoutes, func(r *rig) {
		listener := r.far.listener("door")
		// Dials that fail must give their places back.
		for range 10 {
			dialStream.fails(r.near, "wall", ferry.ErrNotFound)
		}
		var accepted net.Conn
		for range streamsPerPeer {
			dialStream.on(r.near, "door")
			var err error
			accepted, err = listener.Accept()
			must(r, err)
		}
		last := r.near.stream
		dialStream.fails(r.near, "door", ferry.ErrLimit)
		if r.route != selfRoute {
			r.acceptFromFar() // the other direction has its own limit
		}

		must(r, errors.Join(last.Close(), accepted.Close()))
		flush.on(r.near, nothing{})
		flush.on(r.far, nothing{})
		dialStream.on(r.near, "door")
	})
}
