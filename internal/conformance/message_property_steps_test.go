//go:build linux

package conformance

import (
	"context"
	"errors"
	"slices"

	"pgregory.net/rapid"

	"github.com/ferry/ferry"
)

func (o *postOffice) send(t *rapid.T) {
	size := rapid.SampledFrom([]int{0, 8, 100, largestSmall + 1}).Draw(t, "size")
	l := &modelLetter{letter: o.letter(o.epoch<<8|rapid.Uint64Range(0, 3).Draw(t, "tag"), size), from: drawFrom(t, o.senders)}
	l.Sync = rapid.IntRange(0, 3).Draw(t, "mode") == 3
	l.send = l.from.queue(l.letter)[0]
	i := slices.IndexFunc(o.posted, func(m *modelReceive) bool { return m.matches(l) })
	if i < 0 {
		o.waiting = append(o.waiting, l)
		return
	}
	m := o.posted[i]
	o.posted = without(o.posted, m)
	info, err := awaitPending(m.pending)
	o.consume(t, l, m.landing, info, err)
}

func (o *postOffice) cancelSend(t *rapid.T) {
	l := drawFrom(t, slices.DeleteFunc(slices.Clone(o.waiting), func(l *modelLetter) bool {
		return l.fetching || !l.Sync && l.Size <= largestSmall
	}))
	expect(t, errorOf(cancelSend.try(l.from, l.send)), context.Canceled)
	flush.on(l.from, nothing{})
	o.waiting = without(o.waiting, l)
}

func (o *postOffice) startRecv(t *rapid.T) {
	m := o.drawReceive(t)
	info, pending, err := m.via.StartRecv(m.tag, m.mask, m.buf)
	if len(o.candidates(m)) == 0 && pending != nil {
		m.pending, o.posted = pending, append(o.posted, m)
		return
	}
	info, err = concluded(info, pending, err)
	o.consume(t, o.identify(t, m, info, err), m.landing, info, err)
}

func (o *postOffice) cancelRecv(t *rapid.T) { o.withdraw(t, drawFrom(t, o.posted)) }

func (o *postOffice) withdraw(t *rapid.T, m *modelReceive) {
	m.pending.Cancel()
	expect(t, errorOf(awaitPending(m.pending)), context.Canceled)
	o.posted = without(o.posted, m)
}

// tryRecv insists on a large message only at times, so that others are left while being fetched.
func (o *postOffice) tryRecv(t *rapid.T) {
	m, insist, mayBlock := o.drawReceive(t), rapid.Bool().Draw(t, "insist"), false
	for _, l := range o.candidates(m) {
		if l.Size > largestSmall {
			l.fetching, mayBlock = true, true
		}
	}
	try := func() (ferry.RecvInfo, error) { return m.via.TryRecv(m.tag, m.mask, m.buf) }
	info, err := try()
	if mayBlock && errors.Is(err, ferry.ErrWouldBlock) {
		if !insist {
			return
		}
		info, err = eventually(try)
	}
	if l := o.identify(t, m, info, err); l != nil {
		o.consume(t, l, m.landing, info, err)
	}
}

func (o *postOffice) probe(t *rapid.T) {
	m := o.drawReceive(t)
	info, err := m.via.TryProbe(m.tag, m.mask)
	o.identify(t, m, info, err)
}

func (o *postOffice) claim(t *rapid.T) {
	m := o.drawReceive(t)
	claim, err := m.via.TryClaim(m.tag, m.mask)
	var info ferry.RecvInfo
	if err == nil {
		info = claim.Info()
	}
	if l := o.identify(t, m, info, err); l != nil {
		l.claim, o.waiting, o.claimed = claim, without(o.waiting, l), append(o.claimed, l)
	}
}

func (o *postOffice) settleClaim(t *rapid.T) {
	l := drawFrom(t, o.claimed)
	if rapid.Bool().Draw(t, "discard") {
		l.claim.Discard()
		o.claimed = without(o.claimed, l)
		expect(t, errorOf(awaitSend.try(l.from, l.send)), nil)
	} else {
		o.receiveClaimed(t, l)
	}
}

func (o *postOffice) receiveClaimed(t *rapid.T, l *modelLetter) {
	into := newLanding(l.Size)
	info, err := concluded(l.claim.StartRecv(into.buf))
	o.claimed = without(o.claimed, l)
	o.consume(t, l, into, info, err)
}

func (o *postOffice) checkPosted(t *rapid.T) {
	for i, m := range o.posted {
		if info, ended, err := m.pending.Poll(); ended {
			t.Fatalf("posted receive %d has ended with %+v and error %v", i, info, err)
		}
	}
}

// drain checks that all that the model still holds is there, and no more.
func (o *postOffice) drain(t *rapid.T) {
	for len(o.posted) > 0 {
		o.withdraw(t, o.posted[0])
	}
	for len(o.claimed) > 0 {
		o.receiveClaimed(t, o.claimed[0])
	}
	m := &modelReceive{landing: newLanding(2 * largestSmall), tag: o.epoch << 8, mask: exactly &^ 0xFF}
	for len(o.waiting) > 0 {
		info, err := concluded(o.near.agent.StartRecv(m.tag, m.mask, m.buf))
		o.consume(t, o.identify(t, m, info, err), m.landing, info, err)
	}
	expect(t, errorOf(o.near.agent.TryProbe(m.tag, m.mask)), ferry.ErrWouldBlock)
}
