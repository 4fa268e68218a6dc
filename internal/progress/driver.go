// Package progress decides who reads an agent's links. Whoever waits for a frame polls for it, for a
// bounded time, and then sleeps. Only while nobody polls are the links armed, so that a frame wakes a
// goroutine in the background.
//
// Arming costs as much as a message. So a caller who leaves keeps the links hot, in the hope that it
// is back at once, unless somebody sleeps on them. What then arrives for nobody in particular is
// found by a review every millisecond, or sooner if its sender asks.
package progress

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	reviewEvery = time.Millisecond
	// drainBytes is how much of a link one turn applies. A ring holds no more.
	drainBytes = 256 << 10
	// sampleBytes is what a caller applies for others on the way out.
	sampleBytes = 2 << 10
	// loopVisits in one review's time show a caller who is in a loop.
	loopVisits = 64
)

// A Source is a link and what becomes of its frames. Its calls run under the driver's lock.
type Source interface {
	// Poll applies a frame and returns its size, or 0 if there was none.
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

// A Chore is work that a frame has caused, and that must not run under the lock.
type Chore interface{ Run() }

// Driver holds the lock under which frames are applied. A poller keeps it between polls, and lets go
// as soon as somebody wants it.
type Driver struct {
	mu sync.Mutex
	// wanted counts those who wait for the lock, and sleepers the watched signals that have not fired.
	wanted, sleepers atomic.Int32
	// due asks the lock's holder for a review, and poked to drain local.
	due, poked atomic.Bool
	// woke says that a goroutine was made runnable, which a poller should give way to.
	woke atomic.Bool

	all, hot []*Line
	// next and nextCold go round hot and all. recent is the line that last had a frame.
	next, nextCold int
	recent         *Line
	local          Source
	chores         []Chore

	// visited says that a caller has polled under this hold of the lock. visits counts those holds
	// since the last review, and looping says that there were many before it.
	visited, looping bool
	visits           int
	// standing says that frames may come for handlers at any time.
	standing bool
	// served says that a frame came which only the background waits for, so that more may follow.
	served bool

	spinning
	// serve and tick are values made once. serving counts the goroutines that will yet call spin.
	serve     func()
	serving   int
	timer     *time.Timer
	reviewing bool
}

// Init readies a driver. local is the agent's link to itself.
func (d *Driver) Init(local Source) {
	d.local, d.serve = local, d.background
	d.spinning.init()
	d.timer = time.AfterFunc(time.Hour, d.tick)
	d.timer.Stop()
}

// Lock takes the lock.
func (d *Driver) Lock() {
	if !d.mu.TryLock() {
		d.contend()
	}
}

func (d *Driver) contend() {
	d.wanted.Add(1)
	d.mu.Lock()
	d.wanted.Add(-1)
}

// Unlock sees to it that no frame is left without a reader, and lets go.
func (d *Driver) Unlock() {
	if d.poked.Load() || d.due.Load() || d.sleepers.Load() != 0 || len(d.chores) != 0 || d.standing {
		d.settle()
	}
	d.mu.Unlock()
}

func (d *Driver) settle() {
	d.drainLocal()
	if d.due.Load() {
		d.review()
	}
	handlersWait := d.standing && d.visited && !d.looping && d.visits < loopVisits
	if d.visited = false; d.spinner == 0 && (handlersWait || d.sleepers.Load() > 0) {
		d.coolAll()
	}
	for i, chore := range d.chores {
		d.chores[i] = nil
		go chore.Run()
	}
	d.chores = d.chores[:0]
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

// Later has a chore run soon, perhaps on the goroutine that polls in the background.
func (d *Driver) Later(c Chore) { d.chores, d.served = append(d.chores, c), true }

// Served says that a request was answered, so that the background polls a while for the next.
func (d *Driver) Served() { d.served = true }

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
}

func (d *Driver) heat(l *Line) {
	if l.hot || l.source == nil {
		return
	}
	l.source.Disarm()
	if l.hot, d.hot = true, append(d.hot, l); !d.reviewing {
		d.reviewing = true
		d.timer.Reset(reviewEvery)
	}
}

func (d *Driver) poll(l *Line) bool {
	n := l.source.Poll()
	if l.applied += n; n > 0 && d.recent != l {
		d.recent = l
	}
	return n > 0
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

func (d *Driver) startServing() {
	if d.serving == 0 && d.spinner == 0 {
		d.serving++
		go d.serve()
	}
}

// Attend is called when a line's Wait has returned, or its peer asks. It must be given the lock.
func (d *Driver) Attend(l *Line) {
	if l.source == nil {
		return
	}
	wasHot := l.hot
	if d.heat(l); d.spinner != 0 {
		return
	}
	d.served = false
	if !d.Drain(l, drainBytes) || d.served {
		d.startServing()
	} else if !wasHot || d.visits < loopVisits {
		d.coolAll()
	}
}

// background polls while that pays, and runs chores itself, which spares them a wake-up.
func (d *Driver) background() {
	d.Lock()
	defer d.Unlock()
	for d.serving--; d.spinner == 0; {
		if len(d.chores) == 0 && !d.spinInBackground() {
			return
		}
		if n := len(d.chores); n > 0 {
			chore := d.chores[n-1]
			d.chores[n-1], d.chores = nil, d.chores[:n-1]
			d.runUnlocked(chore)
		}
	}
}

func (d *Driver) runUnlocked(c Chore) {
	d.Unlock()
	defer d.Lock() // even if the chore ends its goroutine
	c.Run()
}

// tick never waits for the lock, which would cost a poller far more than the review does.
func (d *Driver) tick() {
	if d.due.Store(true); d.mu.TryLock() {
		d.Unlock()
	} else {
		d.timer.Reset(reviewEvery)
	}
}

// review applies what pollers have left lying, and arms the lines that have gone quiet.
func (d *Driver) review() {
	d.due.Store(false)
	unvisited := d.visits == 0 && d.spinner == 0
	d.hot = slices.DeleteFunc(d.hot, func(l *Line) bool {
		if unvisited || l.applied < drainBytes {
			d.Drain(l, drainBytes)
		}
		quiet := l.applied == 0 && (d.spinner == 0 || l != d.recent)
		l.applied = 0
		return (unvisited || quiet) && d.cool(l)
	})
	if d.reviewing = len(d.hot) > 0 || d.visits > 0; d.reviewing {
		d.timer.Reset(reviewEvery)
	}
	d.looping, d.visits, d.alone = d.visits >= loopVisits, 0, runtime.GOMAXPROCS(0) == 1
}
