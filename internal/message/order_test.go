package message

import (
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

const largeSize = wire.MaxInline + 1

func (s *scripted) largeArrives(tag, ticket uint64) {
	var body wire.Encoder
	body.Envelope(&wire.Envelope{Ticket: ticket, Len: largeSize})
	s.arrives(wire.TaggedEnvelope, 0, tag, body)
}

func (s *scripted) startRecv(size int) *Op {
	_, op, _ := s.hub.StartRecv(Pattern{}, make([]byte, size))
	return op
}

func TestAMessageThatNeverWaitedReturnsBeforeLaterOnes(t *testing.T) {
	s := newScripted()
	defer s.finish()
	first := s.startRecv(largeSize)
	s.largeArrives(1, 1)
	s.arrives(wire.Tagged, 0, 2, nil)
	first.Cancel()
	if info, err := s.hub.TryProbe(Pattern{}); info.Tag != 1 {
		t.Fatalf("the oldest message has tag %d; error %v", info.Tag, err)
	}
}

func TestAReceiveThatNeverWaitedReturnsBeforeLaterOnes(t *testing.T) {
	s := newScripted()
	defer s.finish()
	s.largeArrives(1, 1)
	first, second := s.startRecv(largeSize), s.startRecv(0)
	s.arrives(wire.Withdrawn, 0, 1, nil)
	s.arrives(wire.Tagged, 0, 2, nil)
	if !first.Poll() || second.Poll() {
		t.Fatal("the later receive has taken the message")
	}
}

// Writes fail from the session's end on, which the channel learns of a little later.
func TestAStreamThatIsCutOffSendsNoEnd(t *testing.T) {
	for _, end := range []func(*Stream) error{(*Stream).Close, (*Stream).CloseWrite} {
		s := newScripted()
		s.hub.driver.Lock()
		stream := s.newStream(acceptorsBit)
		s.hub.driver.Unlock()
		s.end(fault.ErrClosed)
		_, err := stream.Write([]byte{1})
		testkit.Want(t, err, fault.ErrClosed)
		if _ = end(stream); slices.Contains(s.link.sent, wire.StreamEnd) {
			t.Fatal("the reader would take the stream for a whole one")
		}
		s.finish()
	}
}

// This link never wakes its watcher, like a socket from which all has been read into a buffer.
func TestALookInPassingLeavesNoFrameBehind(t *testing.T) {
	s := newScripted()
	defer s.finish()
	var last *Op
	for range 10 {
		last = s.startRecv(wire.MaxInline)
	}
	done := last.Done()
	for range 10 {
		s.link.Loop.Put(wire.NewHead(wire.Tagged, 0, wire.MaxInline), 0, nil, make([]byte, wire.MaxInline))
	}
	s.hub.Attend()
	select {
	case <-done:
	case <-time.After(30 * time.Second):
		t.Fatal("the last frame is never applied")
	}
}
