//go:build linux

package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

const (
	// largestSmall is the most that a message carries along. A larger one is fetched.
	largestSmall = 64 * kib
	// large is past that, and no multiple of anything.
	large = 300*kib + 7

	// exactly and anyTag are masks.
	exactly, anyTag = ^uint64(0), 0
)

var bothSizes = []int{100, large}

// A letter describes a message, so that its bytes need not cross the pipe.
type letter struct {
	Tag  uint64
	Size int
	Seed uint64
	// Allocated puts the sender's bytes inside a region from Alloc, which has the rights in Prot.
	Allocated bool
	Prot      ferry.Prot
	Sync      bool
}

// letter returns a new letter that takes the rig's route if it is large. TCP sends one from Alloc
// memory without a copy, so there letters with odd tags lie in that.
func (r *rig) letter(tag uint64, size int) letter {
	allocated := r.route == mapRoute || r.route == tcpRoute && tag%2 == 1
	return letter{Tag: tag, Size: size, Seed: lastSeed.Add(1), Allocated: allocated && size > largestSmall}
}

func (l letter) synchronous() letter {
	l.Sync = true
	return l
}

func (l letter) bytes() []byte {
	b := make([]byte, l.Size)
	fillPattern(b, l.Seed)
	return b
}

// write returns the letter's bytes in the memory that it asks for.
func (n *node) write(l letter) ([]byte, error) {
	if !l.Allocated {
		return l.bytes(), nil
	}
	b, err := newBacking(n.agent, spec{Medium: allocated, OnHost: true, Size: int64(l.Size + 2*guardSize), Options: ferry.RegionOptions{Prot: l.Prot}})
	if err != nil {
		return nil, err
	}
	n.backings = append(n.backings, b)
	data := b.bytes[guardSize:][:l.Size]
	fillPattern(data, l.Seed)
	return data, nil
}

// written is write for a party in this process.
func (p *party) written(l letter) []byte {
	p.t.Helper()
	data, err := p.write(l)
	must(p.t, err)
	return data
}

func fillWithPoison(b []byte) { repeat(b, copy(b, []byte{poison})) }
func allPoison(b []byte) bool { return bytes.Count(b, []byte{poison}) == len(b) }

// A landing is a buffer full of poison, at an odd address. Its capacity reaches into the guard.
type landing struct{ whole, buf []byte }

func newLanding(size int) landing {
	whole := make([]byte, size+2*guardSize)
	fillWithPoison(whole)
	return landing{whole, whole[guardSize:][:size]}
}

// A delivery is what a receive has reported, and what it has left in its landing.
type delivery struct {
	From      string
	Tag       uint64
	Len       int
	Sum       uint32
	Truncated bool
}

// judge turns a receive's results into a delivery.
func (l landing) judge(info ferry.RecvInfo, err error) (delivery, error) {
	if !allPoison(l.whole[:guardSize]) || !allPoison(l.whole[guardSize+len(l.buf):]) {
		return delivery{}, errors.New("bytes outside a receive's buffer have changed")
	}
	truncated := errors.Is(err, ferry.ErrTruncated)
	if err != nil && !truncated {
		return delivery{}, err
	}
	if info.From == nil {
		return delivery{}, fmt.Errorf("a message has no sender: %+v", info)
	}
	return delivery{info.From.Name(), info.Tag, info.Len, checksum(l.buf[:min(info.Len, len(l.buf))]), truncated}, nil
}

// delivered is the model: what a buffer with that much room gets.
func (l letter) delivered(from *party, room int) delivery {
	return delivery{from.Name, l.Tag, l.Size, checksum(l.bytes()[:min(room, l.Size)]), room < l.Size}
}

// wantDelivery checks a delivery from this party.
func (p *party) wantDelivery(got delivery, l letter, room int) {
	p.t.Helper()
	if expected := l.delivered(p, room); got != expected {
		p.t.Fatalf("a buffer of %d bytes got %+v, want %+v", room, got, expected)
	}
}

// landed returns a function that checks the results of a receive from the far party.
func (r *rig) landed(into landing, l letter) func(ferry.RecvInfo, error) {
	return func(info ferry.RecvInfo, err error) {
		r.Helper()
		got, err := into.judge(info, err)
		must(r, err)
		r.far.wantDelivery(got, l, len(into.buf))
		r.wantFacts(info, l)
	}
}

// wantFacts checks the description of a letter to or from the near party's peer.
func (r *rig) wantFacts(info ferry.RecvInfo, l letter) {
	r.Helper()
	if info.From != r.peer() || info.Tag != l.Tag || info.Len != l.Size {
		r.Fatalf("got peer %p, tag %#x and length %d; want %p, %#x and %d", info.From, info.Tag, info.Len, r.peer(), l.Tag, l.Size)
	}
}

// A recipient is an agent or a peer.
type recipient interface {
	Recv(ctx context.Context, tag, mask uint64, buf []byte) (ferry.RecvInfo, error)
	TryRecv(tag, mask uint64, buf []byte) (ferry.RecvInfo, error)
	StartRecv(tag, mask uint64, buf []byte) (ferry.RecvInfo, *ferry.Pending, error)
	Probe(ctx context.Context, tag, mask uint64) (ferry.RecvInfo, error)
	TryProbe(tag, mask uint64) (ferry.RecvInfo, error)
	Claim(ctx context.Context, tag, mask uint64) (*ferry.Message, error)
	TryClaim(tag, mask uint64) (*ferry.Message, error)
}

func (r *rig) recipients() []recipient { return []recipient{r.near.agent, r.peer()} }
