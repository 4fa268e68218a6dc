//go:build linux

package conformance

import (
	"context"
	"encoding/binary"
	"testing"

	"github.com/ferry/ferry"
)

func TestAMaskChoosesTheBitsThatMustMatch(t *testing.T) {
	const tag = 0x8000_0000_0000_00A5
	onRoutes(t, allRoutes, func(r *rig) {
		for _, c := range []struct {
			tag, mask uint64
			matches   bool
		}{
			{tag, exactly, true},
			{tag ^ 1, exactly, false},
			{tag ^ 1<<63, exactly, false},
			{^uint64(tag), anyTag, true},
			{0xFFA5, 0xFF, true}, // the receive's own bits outside the mask don't count
			{0xA4, 0xFF, false},
			{1 << 63, 1 << 63, true},
			{0, 1 << 63, false},
			{tag ^ 0x5555, 0xAAAA_AAAA_AAAA_AAAA, true},
		} {
			r.Logf("tag %#x, mask %#x", c.tag, c.mask)
			early, late, into := r.letter(tag, 8), r.letter(tag, 8), newLanding(8)
			r.far.queue(early)
			info, pending, err := r.near.agent.StartRecv(c.tag, c.mask, into.buf)
			if c.matches {
				r.landed(into, early)(r.atOnce(info, pending, err))
				pending = r.later(r.near.agent.StartRecv(c.tag, c.mask, into.buf))
				r.far.queue(late)
				r.landed(into, late)(awaitPending(pending))
				continue
			}
			r.far.queue(late)
			want(r, errorOf(r.later(info, pending, err).Wait(endedContext())), context.Canceled)
			r.reversed().wantLetters(early, late)
		}
	})
}

func TestReceivesMatchInTheOrderMadeWhateverTheirMasks(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		masks := []uint64{0xF0, exactly, anyTag, exactly, 0x0F, 0xF0, anyTag, anyTag, exactly}
		var landings []landing
		var pendings []*ferry.Pending
		var letters []letter
		for i, mask := range masks {
			landings, letters = append(landings, newLanding(large)), append(letters, r.letter(0x12, bothSizes[i%3/2]))
			pendings = append(pendings, r.later(r.recipients()[i/2%2].StartRecv(0x12, mask, landings[i].buf)))
		}
		r.far.queue(letters...)
		for i, l := range letters {
			r.landed(landings[i], l)(awaitPending(pendings[i]))
		}
	})
}

const crowd = 100_000

// crowdTag repeats a number in two fields, so that each of crowdMasks tells all the tags apart.
func crowdTag(i int) uint64 { return uint64(i)<<40 | uint64(i) }

var crowdMasks = []uint64{exactly, 0xFFFFF, 0xFFFFF << 40}

// sendCrowd counts down, against the order of the receives, which is the worst for a list.
var sendCrowd = action(func(n *node, _ nothing) error {
	return patiently(func(ctx context.Context) error {
		var data [8]byte
		for i := crowd - 1; i >= 0; i-- {
			binary.LittleEndian.PutUint64(data[:], uint64(i))
			if err := n.peer.Send(ctx, crowdTag(i), data[:]); err != nil {
				return err
			}
		}
		return n.peer.Flush(ctx)
	})
})

func (r *rig) wantCrowdMember(i int, buf []byte, info ferry.RecvInfo, err error) {
	if got := binary.LittleEndian.Uint64(buf); err != nil || got != uint64(i) || info.Tag != crowdTag(i) {
		r.Fatalf("receive %d got message %d, tag %#x and error %v", i, got, info.Tag, err)
	}
}

func TestAHundredThousandPostedReceivesMatch(t *testing.T) {
	onRoutes(t, linkRoutes, func(r *rig) {
		bufs, pendings, from := make([]byte, 8*crowd), make([]*ferry.Pending, crowd), r.recipients()
		for i := range pendings {
			var err error
			if _, pendings[i], err = from[i%2].StartRecv(crowdTag(i), crowdMasks[i%len(crowdMasks)], bufs[8*i:][:8]); pendings[i] == nil {
				r.Fatalf("receive %d has ended with %v", i, err)
			}
		}
		sendCrowd.on(r.far, nothing{})
		ctx := r.ctx()
		for i, pending := range pendings {
			info, err := pending.Wait(ctx)
			r.wantCrowdMember(i, bufs[8*i:], info, err)
		}
		r.reversed().wantNoLetters()
	})
}

func TestAHundredThousandWaitingMessagesMatch(t *testing.T) {
	onRoutes(t, linkRoutes, func(r *rig) {
		sendCrowd.on(r.far, nothing{})
		buf, from, ctx := make([]byte, 8), r.recipients(), r.ctx()
		for i := range crowd {
			info, err := from[i%2].TryRecv(crowdTag(i), crowdMasks[i%len(crowdMasks)], buf)
			r.wantCrowdMember(i, buf, info, err)
			if ctx.Err() != nil {
				r.Fatalf("patience has run out after %d receives", i)
			}
		}
		r.reversed().wantNoLetters()
	})
}
