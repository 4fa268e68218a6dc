//go:build linux

package chaos

import (
	"slices"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/wire"
)

// operate has a worker use ferry towards another, and wants each error explained. closing says that one of
// the regions is being closed. It says whether the worker lived to answer.
func (s *storm) operate(p, other *process, method string, args any, reply interface{ failures() []Failure }, closing bool) bool {
	count := func(n int64) {
		p.operations.Add(n)
		if other.operations.Add(n); p.far() != other.far() {
			s.crossing.Add(n)
		}
	}
	count(1)
	began := time.Now()
	answered := p.call(method, args, reply)
	count(-1)
	for _, f := range reply.failures() {
		if s.journal.add("%v to %v, %s: %s", p, other, f.Op, f.Text); f.Op == "connect" && f.is(ferry.ErrUnreachable) {
			s.begin(fault{kind: brokenDial, victim: p, other: other})
		}
		f.OutOfTries = outOfTries(f.Op, args, s.resetsSince(began, p, other))
		s.judge(p, other, f, closing)
	}
	return answered
}

func (s *storm) judge(p, other *process, f Failure, closing bool) {
	var explained bool
	switch {
	case f.is(errCancelled):
		explained = true
	case f.is(ferry.ErrStale):
		explained = closing
	case f.is(ferry.ErrClosed):
		explained = p.ending.Load() || s.had(func(f fault) bool { return f.kind == hangUp && f.victim == p && f.other.seat == other.seat }) > 0
	case f.is(ferry.ErrPeerLost):
		explained = s.mayLose(p, other)
	case f.is(ferry.ErrUnreachable):
		explained = s.mayNotReach(p, other, f.OutOfTries)
	case f.is(ferry.ErrBusy):
		explained = f.Op == "close agent" && s.had(func(f fault) bool { return f.kind == freeze }) > 0
	}
	if explained {
		s.tally.add("error: "+kinds[f.Kind].Error(), 1)
	} else if !f.is(ferry.ErrPeerLost) && !f.is(ferry.ErrUnreachable) || !s.starved(p, other) {
		s.failf("no fault explains the error of %v towards %v: %s: %s", p, other, f.Op, f.Text)
	}
}

func (s *storm) had(such func(fault) bool) (count int) {
	s.record.Lock()
	defer s.record.Unlock()
	for _, f := range s.faults {
		if such(f) {
			count++
		}
	}
	return count
}

func (s *storm) lastFault() time.Time {
	s.record.Lock()
	defer s.record.Unlock()
	if len(s.faults) == 0 {
		return s.began
	}
	return s.faults[len(s.faults)-1].at
}

// between counts the storm's faults of some kinds that could reach the session of two workers.
func (s *storm) between(a, b *process, kinds ...faultKind) int {
	return s.had(func(f fault) bool {
		if !slices.Contains(kinds, f.kind) {
			return false
		}
		switch f.kind {
		case drop, throttle, outage, blackout:
			return a.far() != b.far()
		case hangUp, brokenDial:
			return f.victim == a && f.other.seat == b.seat || f.victim == b && f.other.seat == a.seat
		}
		return f.victim == a || f.victim == b
	})
}

// laneTries is how often a chunk's connection may break before its run fails.
const laneTries = 4

// outOfTries says whether ferry may give up on one step of an operation, after that many resets. Only runs
// and the receives of large messages have chunks.
func outOfTries(step string, args any, resets int) bool {
	switch args := args.(type) {
	case Job:
		if step == args.Op.String() {
			return resets >= laneTries || slices.ContainsFunc(args.Remote, func(l Lease) bool { return l.Home == stored })
		}
	case Mail:
		if step == "receive" {
			return resets >= laneTries && slices.ContainsFunc(args.Letters, func(l Letter) bool { return l.Len > wire.MaxInline })
		}
	}
	return step == "connect"
}

// resetsSince also counts those that were under way then.
func (s *storm) resetsSince(t time.Time, a, b *process) int {
	return s.had(func(f fault) bool {
		return f.kind == reset && (f.victim == a || f.victim == b) && f.at.After(t.Add(-10*time.Millisecond))
	})
}

// mayLose says whether a session has a reason to end. Short stops and resets are none, nor is the loss of
// one cable of two, nor anything that befalls a third worker.
func (s *storm) mayLose(a, b *process) bool {
	losses := s.between(a, b, drop, throttle, outage)
	return a.ending.Load() || b.ending.Load() || s.between(a, b, hangUp, freeze, blackout) > 0 ||
		s.between(a, b, brokenDial) > 0 && s.between(a, b, reset, outage, drop) > 0 ||
		losses > 0 && s.between(a, b, reset) > 0 || // a new connection has a second, which one lost SYN takes
		losses > 2 && s.cables == 1 // TCP doubles its pause with each loss
}

// mayNotReach says whether a connection may fail to be made, or to last.
func (s *storm) mayNotReach(a, b *process, outOfTries bool) bool {
	return s.mayLose(a, b) || outOfTries && s.between(a, b, reset, outage, drop) > 0
}

const excused = "errors put down to a busy machine"

// starved says whether the machine has kept a worker from running, which is a fault too.
func (s *storm) starved(workers ...*process) bool {
	for _, p := range workers {
		var paused bool
		if !p.call("PausedSince", s.began.Add(-peerTimeout), &paused) || paused {
			s.tally.add(excused, 1)
			return true
		}
	}
	return false
}

// wantLossSeen gives the others two seconds to notice a death, unless a fault keeps the news from them.
func (s *storm) wantLossSeen(dead *process) {
	died := time.Now()
	for _, p := range s.others(dead) {
		s.injecting.Go(func() {
			var seen time.Time
			if !p.call("AwaitLoss", dead.ticket, &seen) || s.between(p, dead, freeze, drop, throttle, outage, blackout) > 0 {
				return
			}
			if took := seen.Sub(died); took <= 2*time.Second {
				s.tally.add("most milliseconds to see a death", took.Milliseconds())
			} else if !s.starved(p) {
				s.failf("%v took %v to see that %v had died", p, took, dead)
			}
		})
	}
}
