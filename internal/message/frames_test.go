package message

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

func TestAPeerThatSendsPastItsCreditIsLost(t *testing.T) {
	s := newScripted()
	defer s.finish()
	body := make([]byte, wire.MaxInline)
	for range tagWindow / (len(body) + tagOverhead) {
		s.arrives(wire.Tagged, 0, 1, body)
	}
	if err := s.lost(); err != nil {
		t.Fatalf("lost within its credit: %v", err)
	}
	if s.arrives(wire.Tagged, 0, 1, body); !errors.Is(s.lost(), fault.ErrPeerLost) {
		t.Fatal("the session lives on")
	}
}

// anyBody is mostly well formed, with small numbers, so that it reaches the state that the test made.
func anyBody(random *rand.Rand, kind wire.LinkFrame) (body wire.Encoder) {
	switch kind {
	case wire.TaggedEnvelope, wire.ActiveEnvelope, wire.AnswerEnvelope:
		size := []int64{0, 5, wire.MaxInline + 1, MaxPull + 1}[random.IntN(4)]
		body.Envelope(&wire.Envelope{Ticket: random.Uint64N(40), Call: random.Uint64N(3), Len: size})
		body.Raw(make([]byte, min(size, 5)))
	case wire.Settled, wire.CallEnded:
		body.Status([]error{nil, fault.ErrStale}[random.IntN(2)])
		body.U64(0)
	case wire.Piece:
		body = make([]byte, []int{1, 8, wire.MaxInline}[random.IntN(3)])
	default:
		body.U64(random.Uint64N(12))
		body.Text("name")
		body.Raw(make([]byte, 60))
	}
	if random.IntN(30) == 0 {
		return body[:random.IntN(len(body))]
	}
	return body
}

func TestNoSeriesOfFramesPanicsOrOutlastsTheSession(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	large := make([]byte, wire.MaxInline+1)
	for round := range 3000 {
		s := newScripted()
		_ = s.hub.Handle(1, func(m Active) { _, _, _ = m.StartRecv(make([]byte, 8)) })
		_, _ = s.hub.Listen("name")
		s.arrives(wire.FindHandler, 1, 0, nil)
		var ops []*Op
		for range 3 {
			_, receive, _ := s.hub.StartRecv(Pattern{From: s.Channel}, make([]byte, 8))
			tagged, _ := s.StartSend(1, large, Eager)
			active, _ := s.StartSendActive(2, nil, large)
			ops = append(ops, receive, tagged, active)
		}
		for step := 0; step < 40 && s.lost() == nil; step++ {
			kind := wire.Tagged + wire.LinkFrame(random.IntN(int(wire.ChunkRequest)))
			if random.IntN(2) == 0 {
				kind = wire.Settled + wire.LinkFrame(random.IntN(int(wire.LinkAck-wire.Settled)))
			}
			s.arrives(kind, random.Uint32N(3)/2+1, random.Uint64N(12), anyBody(random, kind))
		}
		s.finish()
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		for i, op := range ops {
			if _, _ = op.Wait(ctx); ctx.Err() != nil {
				t.Fatalf("round %d: operation %d outlasts its session", round, i)
			}
		}
		cancel()
	}
}
