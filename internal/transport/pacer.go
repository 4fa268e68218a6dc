package transport

import (
	"runtime"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

const (
	// turn is how long a busy loop keeps its processor. Go itself would take it away only after
	// 10 ms, and the host program's timers and goroutines would wait that long.
	turn = 500 * time.Microsecond
	// Every pollEvery turns it also lets the goroutines run that wait for the network.
	pollEvery = 3
	// In an agent that has links the loop reads them far more often. It then also offers its core, for
	// which a thread that a small message has woken would wait until the kernel's next tick.
	attendEvery = 100 * time.Microsecond
	// An offer that lasts longer than hogged went to a thread that doesn't give way in turn. The loop
	// then keeps its core for as long, so that it still gets its share.
	hogged = time.Millisecond
	// Until talkLasts after the links were last in use, a socket gets shortPiece at a time. That takes
	// about attendEvery, and costs a tenth of the throughput or more.
	talkLasts  = 20 * time.Millisecond
	shortPiece = 256 << 10
)

// Pacer makes a loop give way to other goroutines.
type Pacer struct {
	pool *Pool
	// since is the turn's start, and attended when the links were last looked at.
	since, attended, keepUntil, talkUntil time.Time
	turns                                 int
}

// Pace is called between pieces of work.
func (p *Pacer) Pace() {
	now := time.Now()
	if p.pool.polite() && now.Sub(p.attended) >= attendEvery {
		now = p.attend(now)
	}
	if p.since.IsZero() {
		p.since = now
	} else if now.Sub(p.since) >= turn {
		if p.turns++; p.turns%pollEvery != 0 || p.pool == nil || !p.pool.poller.Yield() {
			runtime.Gosched()
		}
		p.since = time.Now()
	}
}

func (p *Pacer) attend(now time.Time) time.Time {
	woke, inUse := p.pool.Attend()
	if inUse {
		p.talkUntil = now.Add(talkLasts)
	}
	if woke {
		runtime.Gosched()
		now = time.Now()
	}
	if p.attended = now; now.After(p.keepUntil) {
		sys.Yield()
		if p.attended = time.Now(); p.attended.Sub(now) > hogged {
			p.keepUntil = p.attended.Add(p.attended.Sub(now))
		}
	}
	return p.attended
}

// Piece says how many of the bytes that are left to move before the next Pace. The pacer may be nil.
func (p *Pacer) Piece(left int) int {
	if p != nil && p.pool.polite() && p.attended.Before(p.talkUntil) {
		return min(left, shortPiece)
	}
	return left
}

// Rested says that the loop has just waited, and so starts a new turn.
func (p *Pacer) Rested() { p.since = time.Time{} }
