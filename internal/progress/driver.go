// Package progress decides who reads an agent's links. Whoever waits for a frame polls for it, for a
// bounded time, and then sleeps. Only while nobody polls are the links armed, so that a frame wakes a
// goroutine in the background.
//
// Arming costs as much as a message. So a caller who leaves keeps the links hot, in the hope that it
// is back at once, unless somebody sleeps on them. What then arrives for nobody in particular is
// found by a review within 1 ms (4 ms after a long loop), or sooner if its sender asks.
package progress

import (
	"slices"
	"sync/atomic"

	"github.com/ferry/ferry/internal/latch"
)

const (
	// drainBytes is how much of a link one turn applies. A ring holds no more.
	drainBytes = 256 << 10
	// sampleBytes is what a caller applies for others on the way out.
	sampleBytes = 2 << 10
)

// A Source is a link and what becomes of its frames. Its calls run under the driver's lock.
type Source interface {
	// Poll applies a frame, or sends what waited for room. It returns the bytes, or 0 if it did nothing.
	Poll() int
	// Arm and Disarm are the link's.
	Arm() bool
	Disarm()
}

// A Line is a Source at a driver. It is hot, and polled, or else armed.
type Line struct {
	source Source
	cost   int
	hot    bool
	// applied counts the bytes since the last review.
	applied int
}

// Driver holds the lock under which frames are applied. A poller keeps it between polls, and lets go
// as soon as somebody wants it.
type Driver struct {
	mu latch.Latch
	// sleepers counts the watched signals that have not fired.
	sleepers atomic.Int32
	// poked asks the lock's holder to drain local.
	poked atomic.Bool
	// woke says that a goroutine was made runnable, which a poller should give way to.
	woke atomic.Bool

	all, hot []*Line
	// next and nextCold go round hot and all. recent is the line that last had a frame.
	next, nextCold int
	recent         *Line
	local          Source

	// visited says that a caller has polled under this hold of the lock.
	visited bool
	// standing says that frames may come for handlers at any time.
	standing bool

	spinning
	reviews
	serving
	deferred
	others
}

// Init readies a driver. local is the agent's link to itself.
func (d *Driver) Init(local Source) {
	d.local, d.serve = local, d.background
	d.init()
}

// Lock takes the lock.
func (d *Driver) Lock() { d.mu.Lock() }

// Wanted says that somebody waits for the lock.
func (d *Driver) Wanted() bool { return d.mu.Wanted() }

// Unlock sees to it that no frame is left without a reader, and lets go.
func (d *Driver) Unlock() {
	if d.poked.Load() || d.due || d.sleepers.Load() != 0 || len(d.chores) != 0 || d.standing {
		d.settle()
	}
	d.mu.Unlock()
}

func (d *Driver) settle() {
	d.drainLocal()
	if d.due {
		d.review()
	}
	handlersWait := d.standing && d.visited && !d.inLoop()
	if d.visited = false; d.spinner == 0 && d.away == 0 && !d.starting && (handlersWait || d.sleepers.Load() > 0) {
		d.coolAll()
	}
	if d.drainLocal(); !d.starting {
		d.spawnChores()
	}
}

func (d *Driver) drainLocal() {
	for d.poked.Load() {
		for d.poked.Store(false); d.local.Poll() > 0; {
		}
	}
}

// Poke says that the local source has a frame. The next Unlock applies it.
func (d *Driver) Poke() { d.poked.Store(true) }

// The rest of this file needs the lock.

// Woke says that a goroutine was made runnable by other means than a signal.
func (d *Driver) Woke() { d.woke.Store(true) }

// Stand says that from now on frames may come for handlers.
func (d *Driver) Stand() { d.standing = true }

// Add returns a hot line. cost is the link's PollCost.
func (d *Driver) Add(s Source, cost int) *Line {
	l := &Line{source: s, cost: cost}
	d.all = append(d.all, l)
	d.heat(l)
	return l
}

// Remove stops all calls to a line's source.
func (d *Driver) Remove(l *Line) {
	same := func(other *Line) bool { return other == l }
	d.all, d.hot, l.source = slices.DeleteFunc(d.all, same), slices.DeleteFunc(d.hot, same), nil
	if d.recent == l {
		d.recent = nil
	}
	if len(d.all) == 0 {
		d.stopReviews()
		d.StartDeferred()
	}
}

func (d *Driver) heat(l *Line) {
	if l.hot || l.source == nil {
		return
	}
	l.source.Disarm()
	if l.hot, d.hot = true, append(d.hot, l); !d.reviewing {
		d.scheduleReview()
	}
}

func (d *Driver) poll(l *Line) bool {
	n := l.source.Poll()
	d.count(l, n)
	return n > 0
}

func (d *Driver) count(l *Line, bytes int) {
	if l.applied += bytes; bytes > 0 && d.recent != l {
		d.recent = l
	}
}

// Drain applies a line's frames, up to about that many bytes, and says whether that was all.
func (d *Driver) Drain(l *Line, bytes int) bool {
	for limit := l.applied + bytes; l.applied < limit; {
		if !d.poll(l) {
			return true
		}
	}
	return false
}

// cool arms a line. If frames keep coming, it is left to the background.
func (d *Driver) cool(l *Line) (cold bool) {
	if cold = l.source.Arm() || d.Drain(l, sampleBytes) && l.source.Arm(); cold {
		l.hot = false
	} else {
		d.served = true
		d.startServing()
	}
	return cold
}

func (d *Driver) coolAll() { d.hot = slices.DeleteFunc(d.hot, d.cool) }
