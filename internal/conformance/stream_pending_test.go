//go:build linux

package conformance

import (
	"context"
	"io"
	"os"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

func TestAReadOfWaitingBytesEndsAtOnce(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		stream, l := r.acceptFromFar(), r.letter(0, 100)
		writeStream.on(r.far, l)
		closeStream.on(r.far, nothing{})
		flush.on(r.far, nothing{})
		buf := make([]byte, 200)
		info, err := r.atOnce(stream.StartRead(buf[:30]))
		must(r, err)
		r.wantFacts(info, letter{Size: 30})
		info, err = r.atOnce(stream.StartRead(buf[30:]))
		must(r, wantEcho("a stream", buf[:l.Size], l.bytes(), err))
		r.wantFacts(info, letter{Size: 70})
		want(r, errorOf(r.atOnce(stream.StartRead(buf))), io.EOF)
	})
}

func TestPendingReadsAreServedInTheOrderMade(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		stream, l := r.acceptFromFar(), r.letter(0, 25)
		buf, abandoned := make([]byte, 30), newLanding(10)
		first := r.later(stream.StartRead(buf[:10]))
		cancelled := r.later(stream.StartRead(abandoned.buf))
		second, third := r.later(stream.StartRead(buf[10:20])), r.later(stream.StartRead(buf[20:]))
		last := r.later(stream.StartRead(abandoned.buf))
		r.wantUnderWay(first)
		cancelled.Cancel()
		want(r, errorOf(r.results(cancelled)), context.Canceled)

		writeStream.on(r.far, l)
		for pending, size := range map[*ferry.Pending]int{first: 10, second: 10, third: 5} {
			info, err := r.results(pending)
			must(r, err)
			r.wantFacts(info, letter{Size: size})
		}
		must(r, wantEcho("a stream", buf[:l.Size], l.bytes(), nil))
		closeStream.on(r.far, nothing{})
		if _, err := r.results(last); err != io.EOF || !allPoison(abandoned.whole) { //nolint:errorlint // it must be bare
			r.Fatalf("the last read gives %v, and its buffer holds %x", err, abandoned.buf)
		}
	})
}

func TestADeadlineEndsAPendingReadAndLosesNothing(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		stream, l := r.acceptFromFar(), r.letter(0, 8)
		pending := r.later(stream.StartRead(make([]byte, 8)))
		must(r, stream.SetReadDeadline(time.Now().Add(moment/10)))
		r.wantNetError(errorOf(r.results(pending)), true, os.ErrDeadlineExceeded)

		writeStream.on(r.far, l)
		flush.on(r.far, nothing{})
		want(r, errorOf(r.atOnce(stream.StartRead(make([]byte, 8)))), os.ErrDeadlineExceeded)
		must(r, stream.SetReadDeadline(time.Now().Add(patience)))
		r.wantBytes(stream, l.bytes())
	})
}

func TestStartedWritesKeepTheirOrderAndPrecedeCloseWrite(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.bothEnds(func(writer, reader *ferry.Stream) {
			data := r.letter(0, 2*streamWindow+20).bytes()
			if pending, err := writer.StartWrite(data[:10]); pending != nil || err != nil {
				r.Fatalf("a small write gives Pending %p and error %v", pending, err)
			}
			long := r.sentLater(writer.StartWrite(data[10 : len(data)-10]))
			short := r.sentLater(writer.StartWrite(data[len(data)-10:]))
			must(r, writer.CloseWrite())
			r.wantBytes(reader, data)
			r.wantEOF(reader)
			for pending, size := range map[*ferry.Pending]int{long: 2 * streamWindow, short: 10} {
				if info, err := r.results(pending); err != nil || info.Len != size || info.From != writer.Peer() {
					r.Fatalf("a write of %d bytes gives %+v and error %v", size, info, err)
				}
			}
		})
	})
}
