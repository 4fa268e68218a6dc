//go:build linux

package conformance

import (
	"io"
	"net"
	"testing"

	"github.com/ferry/ferry"
)

// writeUntilRefused returns the error of a writer that has yet to hear from the other end.
func writeUntilRefused(stream *ferry.Stream) error {
	return errorOf(stream.Write(make([]byte, 3*streamWindow)))
}

func TestCloseWriteLeavesTheOtherDirectionOpen(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.bothEnds(func(asker, answerer *ferry.Stream) {
			r.put(asker, []byte("question"))
			must(r, asker.CloseWrite())
			if n, err := asker.Write([]byte("more")); n != 0 || err == nil {
				r.Fatalf("after CloseWrite, Write gives %d and error %v", n, err)
			}
			r.wantBytes(answerer, []byte("question"))
			r.wantEOF(answerer)
			r.wantEOF(answerer)

			answer := r.letter(0, 2*streamWindow).bytes()
			writing := inBackground(func() error { return errorOf(answerer.Write(answer)) })
			r.wantBytes(asker, answer)
			must(r, await(r, writing))
			must(r, answerer.CloseWrite())
			r.wantEOF(asker)
		})
	})
}

func TestCloseReadDropsWhatIsUnreadAndFailsTheWriter(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.bothEnds(func(deaf, talker *ferry.Stream) {
			writing := inBackground(func() error { return writeUntilRefused(talker) })
			r.wantBytes(deaf, []byte{0})
			must(r, deaf.CloseRead())
			r.wantEOF(deaf)
			r.wantNetError(await(r, writing), false, io.ErrClosedPipe)
			r.wantNetError(errorOf(talker.Write([]byte("more"))), false, io.ErrClosedPipe)

			r.put(deaf, []byte("still talking"))
			r.wantBytes(talker, []byte("still talking"))
		})
	})
}

func TestWhatWasWrittenBeforeCloseArrives(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.bothEnds(func(closer, other *ferry.Stream) {
			// Unread bytes at the closer would make TCP reset, and lose the rest.
			r.put(other, []byte("never read"))
			data := r.letter(0, streamWindow).bytes()
			r.put(closer, data)
			must(r, closer.Close())
			r.wantNetError(writeUntilRefused(other), false, io.ErrClosedPipe)
			r.wantBytes(other, data)
			r.wantEOF(other)
			must(r, other.Close())
		})
	})
}

func TestCloseEndsAStreamsWaitersAndRefusesMore(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		stream := r.acceptFromFar()
		waiting := []chan error{
			inBackground(func() error { return errorOf(stream.Read(make([]byte, 1))) }),
			inBackground(func() error { return errorOf(concluded(stream.StartRead(make([]byte, 1)))) }),
			inBackground(func() error { return writeUntilRefused(stream) }),
			inBackground(func() error { return sent(stream.StartWrite(make([]byte, 2*streamWindow))) }),
		}
		wantSilence(r, waiting...)
		must(r, stream.Close())
		errs := []error{
			errorOf(stream.Read(make([]byte, 1))), errorOf(r.atOnce(stream.StartRead(make([]byte, 1)))),
			errorOf(stream.Write([]byte{1})), sent(stream.StartWrite([]byte{1})),
		}
		for _, waiter := range waiting {
			errs = append(errs, await(r, waiter))
		}
		for i, err := range errs {
			r.Log("operation", i)
			r.wantNetError(err, false, ferry.ErrClosed, net.ErrClosed)
		}
		r.passEarly(r.letter(1, 8), 8)
	})
}

func TestAStreamGivesWhatArrivedAndThenTheSessionsError(t *testing.T) {
	onEndings(t, sessionRoutes, func(r *rig, end func(), kind error) {
		l := r.letter(0, large)
		complete := r.acceptFromFar()
		writeStream.on(r.far, l)
		closeStream.on(r.far, nothing{})
		broken := r.acceptFromFar()
		writeStream.on(r.far, l)
		flush.on(r.far, nothing{})
		end()

		r.wantBytes(complete, l.bytes())
		r.wantEOF(complete)
		r.wantBytes(broken, l.bytes())
		r.wantNetError(errorOf(broken.Read(make([]byte, 1))), false, kind)
		r.wantNetError(errorOf(broken.Write([]byte{1})), false, kind)
	})
}
