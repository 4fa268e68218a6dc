//go:build linux

package conformance

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry"
)

// A postOffice drives the near party's matching beside a plain model of it: two lists, searched from
// the front. Every step runs to its end before the next, so the model has no races to allow for.
type postOffice struct {
	*rig
	senders []*party
	// epoch is in every tag and mask, so that what a failed run leaves can't confuse the next.
	epoch   uint64
	waiting []*modelLetter
	posted  []*modelReceive
	claimed []*modelLetter
}

type modelLetter struct {
	letter
	from *party
	send int
	// fetching is set once a TryRecv may have had it copied, which may end its send.
	fetching bool
	claim    *ferry.Message
}

type modelReceive struct {
	landing
	tag, mask uint64
	// only is nil for a receive from any peer.
	only    *party
	via     recipient
	pending *ferry.Pending
}

func (m *modelReceive) matches(l *modelLetter) bool {
	return (l.Tag^m.tag)&m.mask == 0 && (m.only == nil || m.only == l.from)
}

func (o *postOffice) drawReceive(t *rapid.T) *modelReceive {
	m := &modelReceive{
		landing: newLanding(rapid.SampledFrom([]int{0, 50, 2 * largestSmall}).Draw(t, "room")),
		tag:     o.epoch<<8 | rapid.Uint64Range(0, 3).Draw(t, "tag"),
		mask:    exactly &^ rapid.Uint64Range(0, 3).Draw(t, "ignored bits"),
		via:     o.near.agent,
	}
	if rapid.Bool().Draw(t, "from one peer") {
		m.only, m.via = o.far, o.peer()
	}
	return m
}

// candidates are each sender's first match. The order between senders is open.
func (o *postOffice) candidates(m *modelReceive) (first []*modelLetter) {
	for _, sender := range o.senders {
		if i := slices.IndexFunc(o.waiting, func(l *modelLetter) bool { return l.from == sender && m.matches(l) }); i >= 0 {
			first = append(first, o.waiting[i])
		}
	}
	return first
}

// identify returns the candidate that a call has described, or nil if it rightly found none.
func (o *postOffice) identify(t *rapid.T, m *modelReceive, info ferry.RecvInfo, err error) *modelLetter {
	candidates := o.candidates(m)
	if len(candidates) == 0 && errors.Is(err, ferry.ErrWouldBlock) {
		return nil
	}
	for _, l := range candidates {
		if info.From != nil && info.From.Name() == l.from.Name && info.Tag == l.Tag && info.Len == l.Size {
			return l
		}
	}
	t.Fatalf("got %+v and error %v, which is none of %d candidates", info, err, len(candidates))
	return nil
}

func (o *postOffice) consume(t *rapid.T, l *modelLetter, into landing, info ferry.RecvInfo, err error) {
	if got, err := into.judge(info, err); err != nil || got != l.delivered(l.from, len(into.buf)) {
		t.Fatalf("got %+v and error %v, want %+v", got, err, l.delivered(l.from, len(into.buf)))
	}
	o.waiting = without(o.waiting, l)
	expect(t, errorOf(awaitSend.try(l.from, l.send)), nil)
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func expect(t *rapid.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
}

// drawFrom draws an index, which reads better in a log than the item.
func drawFrom[T any](t *rapid.T, list []T) T {
	if len(list) == 0 {
		t.Skip("there is none") // rapid then draws another step
	}
	return list[rapid.IntRange(0, len(list)-1).Draw(t, "index")]
}

// The seed is fixed, so every route gets the same steps. -rapid.seed and -rapid.checks explore.
func TestMatchingAndCancellingFollowThePlainModel(t *testing.T) {
	setDefault(t, "rapid.seed", "1")
	setDefault(t, "rapid.checks", "25")
	onRoutes(t, allRoutes, func(r *rig) {
		senders, epoch := []*party{r.far, r.bystander()}, uint64(0)
		rapid.Check(r.T, func(t *rapid.T) {
			epoch++
			o := &postOffice{rig: r, senders: senders, epoch: epoch}
			t.Repeat(map[string]func(*rapid.T){
				"send": o.send, "send again": o.send, "send once more": o.send, "cancel a send": o.cancelSend,
				"start a receive": o.startRecv, "cancel a receive": o.cancelRecv, "try to receive": o.tryRecv,
				"probe": o.probe, "claim": o.claim, "settle a claim": o.settleClaim, "": o.checkPosted,
			})
			o.drain(t)
		})
	})
}
