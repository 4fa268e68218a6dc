package message

import (
	"io"
	"os"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

var (
	errStreamClosed = closedError{fault.New(fault.ErrClosed, "the stream was closed")}
	errWriteClosed  = closedError{fault.New(fault.ErrClosed, "the stream was closed for writing")}
	errRejected     = fault.New(io.ErrClosedPipe, "the listener was closed before it accepted the stream")
	errNotRead      = fault.New(io.ErrClosedPipe, "the other end no longer reads the stream")
)

// Stream is one end of a stream of bytes.
type Stream struct {
	channel *Channel
	id      uint64

	// The hub's lock covers the reading half. readers wait only while nothing is unread.
	unread  byteQueue
	readers []*receive
	ledger  ledger
	// exhausted is what follows the unread bytes, once no more can come.
	exhausted       error
	stopped, closed bool
	readDeadline    deadline

	// The channel's lock covers the writing half. ending says that its end is queued or sent.
	window        window
	ending        bool
	writeDeadline deadline
}

// newStream needs the hub's lock.
func (c *Channel) newStream(id uint64) *Stream {
	s := &Stream{channel: c, id: id, ledger: ledger{window: streamWindow}, window: window{credit: streamWindow}}
	s.readDeadline.init(&c.hub.driver, func() { s.failReaders(os.ErrDeadlineExceeded) })
	s.writeDeadline.init(outLock{c}, s.expireWrites)
	c.streams[id] = s
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.streams[&s.window] = struct{}{}
	return s
}

// Channel returns the channel that carries the stream.
func (s *Stream) Channel() *Channel { return s.channel }

func (s *Stream) peersID() uint64 { return s.id ^ acceptorsBit }

func (s *Stream) apply(kind wire.LinkFrame, number uint32, body []byte) error {
	if kind == wire.StreamData {
		return s.arrived(body)
	}
	if kind == wire.StreamEnd {
		if number == 1 {
			s.endInput(errRejected)
		}
		s.endInput(io.EOF)
		return nil
	}
	o := &s.channel.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if kind == wire.StreamCredit {
		o.grant(&s.window, uint64(number))
	} else {
		s.refuseWrites(errNotRead)
	}
	return nil
}

// Close ends both halves.
func (s *Stream) Close() error {
	s.channel.hub.driver.Lock()
	defer s.channel.hub.driver.Unlock()
	if s.closed {
		return errStreamClosed
	}
	s.close()
	return nil
}

// reject closes a stream that nobody has accepted, so that its dialler sees no orderly end.
func (s *Stream) reject() {
	s.channel.post(wire.StreamEnd, 1, s.peersID())
	s.close()
}

func (s *Stream) close() {
	c := s.channel
	s.closed = true
	s.failReaders(errStreamClosed)
	s.readDeadline.stop()
	if delete(c.streams, s.id); s.id&acceptorsBit == 0 {
		c.dialled--
	}
	c.out.mu.Lock()
	s.window.refusal = nil
	s.refuseWrites(errStreamClosed)
	s.writeDeadline.stop()
	delete(c.out.streams, &s.window)
	c.out.mu.Unlock()
	s.stopInput()
}
