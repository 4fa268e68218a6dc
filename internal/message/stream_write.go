package message

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/ferry/ferry/internal/wire"
)

// submitWrite returns a send that may have ended already.
func (s *Stream) submitWrite(data []byte) *send {
	c := s.channel
	w := c.newSend(&s.window, wire.StreamData, s.peersID())
	w.data, w.cost = data, 1 // for each byte
	c.out.mu.Lock()
	defer c.unlock()
	switch refusal := cmp.Or(s.window.refusal, c.lost()); {
	case refusal != nil:
		w.finish(refusal)
	case s.ending:
		w.finish(errWriteClosed)
	case s.writeDeadline.passed():
		w.finish(os.ErrDeadlineExceeded)
	case len(data) == 0:
		w.finish(nil)
	default:
		w.submitLocked()
	}
	return w
}

// Write returns how much has left, which after no error is all.
func (s *Stream) Write(data []byte) (int, error) {
	n, _, err := s.submitWrite(data).wait(context.Background())
	return n, err
}

// StartWrite returns an operation, or else the outcome.
func (s *Stream) StartWrite(data []byte) (*Op, error) { return s.submitWrite(data).started() }

// CloseWrite queues the stream's end behind its writes.
func (s *Stream) CloseWrite() error {
	c := s.channel
	c.out.mu.Lock()
	defer c.unlock()
	if s.window.refusal == errStreamClosed { //nolint:errorlint // it is bare
		return errStreamClosed
	}
	if !s.ending && s.window.refusal == nil && c.lost() == nil {
		s.ending = true
		c.out.submit(c.newSend(&s.window, wire.StreamEnd, s.peersID()))
	}
	return c.lost()
}

// refuseWrites fails the writes that wait and all later ones, and sends the end if that has not left.
// After the session's end that would pass a stream that was cut off for a whole one.
func (s *Stream) refuseWrites(cause error) {
	if s.window.refusal != nil {
		return
	}
	endHasLeft := s.ending && s.window.Empty()
	s.window.refusal, s.ending = cause, true
	if s.window.fail(cause); !endHasLeft && s.channel.lost() == nil {
		s.channel.out.post(wire.StreamEnd, 0, s.peersID(), nil)
	}
}

func (s *Stream) expireWrites() {
	w := &s.window
	for !w.Empty() && w.First().frame == wire.StreamData {
		w.First().finish(os.ErrDeadlineExceeded)
	}
	s.channel.out.offer(w)
}

// SetWriteDeadline bounds the writes that wait, and later ones.
func (s *Stream) SetWriteDeadline(at time.Time) error {
	s.channel.out.mu.Lock()
	defer s.channel.unlock()
	if s.window.refusal == errStreamClosed { //nolint:errorlint // it is bare
		return errStreamClosed
	}
	s.writeDeadline.set(at)
	return nil
}
