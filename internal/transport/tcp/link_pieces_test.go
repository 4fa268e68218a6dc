package tcp

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// puller has one pull open.
type puller struct{ rest []byte }

func (p *puller) Pulling() bool         { return len(p.rest) > 0 }
func (p *puller) Landing(uint64) []byte { return p.rest }

// A Recall is followed by the user's overwriting its bytes, and a new connection by sending them again.
func TestLentPiecesArriveAsTheyWereDespiteRecallsAndNewConnections(t *testing.T) {
	for name, wrap := range wraps {
		t.Run(name, func(t *testing.T) {
			testkit.CheckLeaks(t)
			sender, receiver := NewLink(func() {}), NewLink(func() {})
			watch(t, sender)
			watch(t, receiver)
			source := rand.NewChaCha8([32]byte{})
			random, want, got := rand.New(source), make([]byte, 8<<20), make([]byte, 8<<20)
			_, _ = source.Read(want)
			into, lent, sent, recalled, inPlace := &puller{got}, bytes.Clone(want), 0, 0, 0
			receiver.SetPulls(into)
			connect(t, sender, receiver, wrap)
			for deadline := time.Now().Add(time.Minute); into.Pulling(); {
				if time.Now().After(deadline) {
					t.Fatalf("stuck with %d bytes sent and %d to come", sent, len(into.rest))
				}
				piece := lent[sent:min(len(lent), sent+1+random.IntN(1<<18))]
				if len(piece) > 0 && sender.PutLent(wire.NewHead(wire.Piece, uint32(random.IntN(2)), len(piece)), 5, 1, piece) {
					if sent += len(piece); random.IntN(4) == 0 {
						sender.Recall(1)
						clear(lent[recalled:sent])
						recalled = sent
					}
				}
				sender.Next() // for the acknowledgements
				head, pull, part := receiver.Next()
				if head == 0 {
					continue
				} else if head.Kind() != wire.Piece || pull != 5 {
					t.Fatalf("got a frame of kind %d for %d", head.Kind(), pull)
				}
				if &part[0] == &into.rest[0] {
					inPlace += len(part)
				}
				if into.rest = into.rest[copy(into.rest, part):]; random.IntN(16) == 0 {
					connect(t, sender, receiver, wrap)
				}
			}
			if !bytes.Equal(got, want) {
				t.Fatal("the bytes differ")
			}
			if direct := name == "socket" && sys.Linux; direct != (inPlace > len(want)*9/10) {
				t.Fatalf("%d of %d bytes came straight to their place", inPlace, len(want))
			}
		})
	}
}

func TestAHeldAcknowledgementLeavesWhenTheReceiverPollsOrSleeps(t *testing.T) {
	for name, next := range map[string]func(*Link){"polls": func(l *Link) { l.Next() }, "sleeps": func(l *Link) { l.Arm() }} {
		t.Run(name, func(t *testing.T) {
			sender, receiver := NewLink(func() {}), NewLink(func() {})
			watch(t, sender)
			watch(t, receiver)
			connect(t, sender, receiver, wraps["socket"])
			sender.PutLent(wire.NewHead(wire.Piece, 0, 1), 5, 1, []byte{1})
			awaitFrame(t, receiver)
			next(receiver)
			for deadline := time.Now().Add(30 * time.Second); sender.out.acked == 0; sender.Next() {
				if time.Now().After(deadline) {
					t.Fatal("no acknowledgement comes")
				}
			}
		})
	}
}

func TestAPieceStartsAtAMultipleOf64WhateverCameBefore(t *testing.T) {
	for before := range 2 * 64 {
		link, piece := NewLink(func() {}), []byte("piece")
		link.Put(wire.NewHead(wire.Tagged, 0, before), 0, nil, make([]byte, before))
		link.Put(wire.NewHead(wire.Piece, 0, len(piece)), 1, nil, piece)
		if at := bytes.Index(link.out.from(0), piece); at%64 != 0 {
			t.Errorf("after a message of %d bytes it starts at %d", before, at)
		}
	}
}
