//go:build linux

package conformance

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry"
)

var echoByStream = action(func(n *node, l letter) error {
	return patiently(func(ctx context.Context) error { return n.streamEcho(ctx, l.bytes()) })
})

func TestAStreamCarriesAnyAmountBothWays(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		if r.route != selfRoute {
			echoStreams.on(r.near, nothing{})
		}
		echoStreams.on(r.far, nothing{})
		for _, size := range []int{0, 1, largestSmall, largestSmall + 1, streamWindow, streamWindow + 1, 5*mib + 3} {
			echoByStream.on(r.far, r.letter(0, size))
			echoByStream.on(r.near, r.letter(0, size))
		}
	})
}

func TestConcurrentStreamsDontMix(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		echoStreams.on(r.far, nothing{})
		group, ctx := errgroup.WithContext(r.ctx())
		for i := range 16 {
			data := r.letter(0, large+i).bytes()
			group.Go(func() error { return r.near.streamEcho(ctx, data) })
		}
		must(r, group.Wait())
	})
}

// Each write is larger than the window, so it has to wait in the middle.
func TestTheBytesOfConcurrentWritesDontMix(t *testing.T) {
	const writers, size = 4, streamWindow + large
	onTwins(t, allRoutes, func(r *rig) {
		reader := r.acceptFromFar()
		var group errgroup.Group
		for i := range byte(writers) {
			group.Go(func() error { return errorOf(r.far.stream.Write(bytes.Repeat([]byte{i}, size))) })
		}
		buf := make([]byte, size)
		for range writers {
			must(r, errorOf(io.ReadFull(reader, buf)))
			if same := bytes.Count(buf, buf[:1]); same != size {
				r.Fatalf("only %d of a write's %d bytes came together", same, size)
			}
		}
		must(r, group.Wait())
	})
}

func TestAStreamKnowsItsEnds(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		listener := r.far.listener("door")
		dialStream.on(r.near, "door")
		accepted, err := patientStream(listener.Accept())
		must(r, err)
		dialled, near, far := r.near.stream, r.near.Name+"/door", r.far.Name+"/door"
		for i, c := range []struct {
			got      net.Addr
			expected string
		}{
			{listener.Addr(), far}, {accepted.LocalAddr(), far}, {dialled.RemoteAddr(), far},
			{dialled.LocalAddr(), near}, {accepted.RemoteAddr(), near},
		} {
			if c.got.String() != c.expected || c.got.Network() != "ferry" {
				r.Errorf("address %d is %s on %s, want %s", i, c.got, c.got.Network(), c.expected)
			}
		}
		if dialled.Peer() != r.near.peer || accepted.Peer() != r.far.peer {
			r.Error("Peer gives another session")
		}
	})
}

func TestAFullStreamDelaysNothingElse(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		r.far.serve()
		stream, data := r.acceptFromFar(), r.letter(0, 3*streamWindow)
		r.put(stream, data.bytes()[:streamWindow])
		must(r, stream.SetWriteDeadline(time.Now().Add(moment)))
		n, err := stream.Write([]byte{poison})
		r.wantNetError(err, true, os.ErrDeadlineExceeded)
		if n != 0 {
			r.Fatal("a byte past the window was written")
		}

		must(r, stream.SetWriteDeadline(time.Time{}))
		blocked := r.sentLater(stream.StartWrite(data.bytes()[streamWindow:]))
		r.talks(3)
		back := r.letter(0, large)
		writeStream.on(r.far, back)
		r.wantBytes(stream, back.bytes())
		r.wantUnderWay(blocked)

		readStream.on(r.far, data)
		must(r, sent(blocked, nil))
	})
}

var readStream = action(func(n *node, l letter) error {
	got := make([]byte, l.Size)
	return wantEcho("a stream", got, l.bytes(), errorOf(io.ReadFull(n.stream, got)))
})

func TestAWriteThatIsCutShortSaysHowMuchArrives(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		for _, cut := range []func(*ferry.Stream, []byte) int{
			func(stream *ferry.Stream, data []byte) int {
				must(r, stream.SetWriteDeadline(time.Now().Add(moment)))
				n, err := stream.Write(data)
				r.wantNetError(err, true, os.ErrDeadlineExceeded)
				return n
			},
			func(stream *ferry.Stream, data []byte) int {
				pending := r.sentLater(stream.StartWrite(data))
				must(r, stream.SetWriteDeadline(time.Now().Add(moment)))
				info, err := awaitPending(pending)
				want(r, err, os.ErrDeadlineExceeded)
				return info.Len
			},
			func(stream *ferry.Stream, data []byte) int {
				info, err := r.sentLater(stream.StartWrite(data)).Wait(endedContext())
				want(r, err, context.Canceled)
				return info.Len
			},
		} {
			reader, l := r.acceptFromFar(), r.letter(0, 2*streamWindow)
			writer, data := r.far.stream, l.bytes()
			n := cut(writer, data)
			fillWithPoison(data)
			r.wantBytes(reader, l.bytes()[:n])
			must(r, writer.SetWriteDeadline(time.Time{}))
			r.put(writer, []byte("and on"))
			r.wantBytes(reader, []byte("and on"))
		}
	})
}

func TestAStreamsDeadlinesHoldAgainstAStoppedPeer(t *testing.T) {
	onRoutes(t, peerRoutes, func(r *rig) {
		stream, l := r.acceptFromFar(), r.letter(0, 2*streamWindow)
		r.far.stop()
		must(r, stream.SetDeadline(time.Now().Add(moment)))
		data := l.bytes()
		n, err := stream.Write(data)
		r.wantNetError(err, true, os.ErrDeadlineExceeded)
		fillWithPoison(data)
		r.wantNetError(errorOf(stream.Read(data)), true, os.ErrDeadlineExceeded)
		want(r, errorOf(r.peer().DialStream(within(r.T, moment), "any")), context.DeadlineExceeded)
		must(r, await(r, inBackground(stream.Close)))

		r.far.resume()
		l.Size = n
		readStream.on(r.far, l)
		readStream.fails(r.far, r.letter(0, 1), io.EOF)
	}, longTimeout)
}
