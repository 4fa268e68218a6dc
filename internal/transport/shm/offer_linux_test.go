package shm

import (
	"bytes"
	"testing"

	"github.com/ferry/ferry/internal/wire"
)

var offeredBody = bytes.Repeat([]byte{7}, 5000)

func showAndConsider(t *testing.T, a, b *Link) Offered {
	t.Helper()
	if !a.show(9, len(offeredBody), []byte("place")) {
		t.Fatal("no room")
	}
	if head, _, _ := b.Next(); head != 0 || !b.HasOffer() {
		t.Fatalf("no offer shows, or it passes for a frame of kind %d", head.Kind())
	}
	o, ok := b.Consider()
	if !ok || o.Tag != 9 || o.Size != len(offeredBody) || !bytes.HasPrefix(o.Place, []byte("place")) {
		t.Fatalf("got %t, tag %d and size %d", ok, o.Tag, o.Size)
	}
	return o
}

func putBody(t *testing.T, a *Link, tag uint64) {
	t.Helper()
	if !a.Put(wire.NewHead(wire.Tagged, 0, len(offeredBody)), tag, nil, offeredBody) {
		t.Fatal("no room")
	}
}

func wantOnlyBody(t *testing.T, b *Link, tag uint64) {
	t.Helper()
	if _, got, body := b.Next(); got != tag || !bytes.Equal(body, offeredBody) {
		t.Fatalf("got tag %d and %d bytes", got, len(body))
	}
	if head, _, _ := b.Next(); head != 0 || b.HasOffer() {
		t.Fatal("something follows")
	}
}

func TestATakenOfferStandsForItsFrameAllRoundTheRing(t *testing.T) {
	a, b := newLinks(t)
	for range 2 * linkBytes / len(offeredBody) {
		if o := showAndConsider(t, a, b); !b.Conclude(o, true) || !a.settle(o.Size) {
			t.Fatal("the offer is not taken on both sides")
		}
		putBody(t, a, 10)
		wantOnlyBody(t, b, 10)
	}
}

func TestADeclinedOfferComesAsAFrame(t *testing.T) {
	a, b := newLinks(t)
	if o := showAndConsider(t, a, b); b.Conclude(o, false) || a.settle(o.Size) {
		t.Fatal("it counts as taken")
	}
	putBody(t, a, 9)
	wantOnlyBody(t, b, 9)
}

func TestAReaderWhoStallsHoldsNobodyUpAndHasCopiedInVain(t *testing.T) {
	for _, putFirst := range []bool{false, true} {
		a, b := newLinks(t)
		o := showAndConsider(t, a, b)
		if a.settle(o.Size) {
			t.Fatal("the writer counts it as taken")
		}
		if putFirst {
			putBody(t, a, 9)
		}
		if b.Conclude(o, true) {
			t.Fatal("the reader believes a copy that ended after the writer had given up")
		}
		if !putFirst {
			putBody(t, a, 9)
		}
		wantOnlyBody(t, b, 9)
	}
}

func TestAReaderWhoFallsAsleepOnAnOfferIsWokenForTheFrame(t *testing.T) {
	a, b := newLinks(t)
	if a.heard(); !a.show(9, len(offeredBody), nil) || !b.Arm() || a.settle(len(offeredBody)) || a.WorthOffering() {
		t.Fatal("the reader can't sleep, or offers are made to a sleeper")
	}
	putBody(t, a, 9)
	b.Wait()
	wantOnlyBody(t, b, 9)
}

func TestOnlyTheFirstFrameAfterOneFromThePeerIsOffered(t *testing.T) {
	a, b := newLinks(t)
	putBody(t, b, 9)
	before := a.WorthOffering()
	wantOnlyBody(t, a, 9)
	if first, second := a.WorthOffering(), a.WorthOffering(); before || !first || second {
		t.Fatalf("before: %t, the first after: %t, the second: %t", before, first, second)
	}
}

func TestOffersInVainBecomeRare(t *testing.T) {
	a, _ := newLinks(t)
	made := 0
	for range 10 * (mostSkips + 1) {
		if a.heard(); a.WorthOffering() && !a.Offer(9, len(offeredBody), nil) {
			made++
		}
	}
	if made != 18 {
		t.Fatalf("%d offers, want 8 as the pauses double and then one in %d", made, mostSkips+1)
	}
}
