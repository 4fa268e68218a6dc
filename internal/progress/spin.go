package progress

import (
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

const (
	// A glance and a burst are polls between two looks at the clock, counted by their cost.
	glanceCost = 256
	burstCost  = 128
	// lookFrames bounds a call that doesn't wait, if frames keep coming.
	lookFrames = 4096

	longestSpin  = 100 * time.Microsecond
	shortestSpin = 2 * time.Microsecond
	// yieldEvery is how long a poller keeps its core from a thread that waits for it, and shareEvery
	// its processor from a goroutine.
	yieldEvery = 4 * time.Microsecond
	shareEvery = 30 * time.Microsecond
	// A yield that takes longer than yieldAlone has let another thread run. One that takes longer than
	// yieldLost has given the core to a busy one, and then sleeping is quicker for calmFor.
	yieldAlone = 2 * time.Microsecond
	yieldLost  = 300 * time.Microsecond
	calmFor    = 10 * time.Millisecond
)

// spinning is who polls, and what has been learnt about whether that pays.
type spinning struct {
	// spinner is the turn of the one who polls, or 0. The newest caller takes over.
	spinner, turns uint64
	budget         time.Duration
	// alone says that Go has one processor.
	alone bool

	born                 time.Time
	calmUntil, stayUntil time.Duration
	// gaveUp is when the last spin ran out of time.
	gaveUp time.Duration
}

func (s *spinning) init() {
	s.born, s.budget, s.alone = time.Now(), longestSpin, runtime.GOMAXPROCS(0) == 1
}

func (s *spinning) now() time.Duration { return time.Since(s.born) }

// Pause lets a tenth of a microsecond pass, or so, without a look at shared memory.
func Pause() {
	for start := time.Now(); time.Since(start) < 100*time.Nanosecond; {
	}
}

// All other calls here need the lock. A line that a caller names is the one that it expects a frame on, and
// may be nil.

func (d *Driver) visit(expected *Line) {
	d.visited = true
	if d.visits++; expected != nil && !expected.hot {
		d.heat(expected)
	}
}

// pollHot polls the next hot line, of which there must be one, and returns what that cost.
func (d *Driver) pollHot() (cost int, applied bool) {
	if d.next++; d.next >= len(d.hot) {
		d.next = 0
	}
	l := d.hot[d.next]
	return l.cost, d.poll(l)
}

// pollCold polls the next line if that is armed. A busy caller would keep its watcher from running.
func (d *Driver) pollCold() bool {
	if len(d.all) == len(d.hot) {
		return false
	}
	d.nextCold = (d.nextCold + 1) % len(d.all)
	l := d.all[d.nextCold]
	applied := !l.hot && d.poll(l)
	if applied {
		d.heat(l)
	}
	return applied
}

// Look applies the frames that are there, until done. It never lets go of the lock.
func (d *Driver) Look(expected *Line, done func() bool) {
	d.visit(expected)
	for empty, budget := 0, lookFrames; budget > 0 && !done(); budget-- {
		if empty >= len(d.hot) {
			if empty = 0; !d.pollCold() {
				return
			}
		} else if _, applied := d.pollHot(); applied {
			empty = 0
		} else {
			empty++
		}
	}
}

// Glance polls for a microsecond or so, until a frame sets done. It never lets go of the lock.
func (d *Driver) Glance(expected *Line, done *bool) {
	if d.visit(expected); len(d.hot) == 0 {
		return
	}
	for spent := 0; spent < glanceCost; {
		cost, _ := d.pollHot()
		if spent += cost; *done || d.wanted.Load() != 0 {
			return
		}
	}
}

// burst says whether it applied a frame.
func (d *Driver) burst(s *Signal) (worked bool) {
	for spent := 0; spent < burstCost && len(d.hot) > 0; {
		cost, applied := d.pollHot()
		spent, worked = spent+cost, worked || applied
		if s.Fired() || s.Roused || d.wanted.Load() != 0 || len(d.chores) > 0 {
			return worked
		}
	}
	return d.pollCold() || worked
}

// Spin polls until the signal fires or is roused, or until sleeping is the better way to wait. It
// lets go of the lock now and then.
func (d *Driver) Spin(expected *Line, s *Signal) {
	if s.Fired() || s.Roused {
		return
	}
	if expected == nil {
		expected = d.recent
	}
	d.visit(expected)
	d.spin(s, false)
}

// spinInBackground returns true for a chore, and false once it has armed the lines or a caller polls.
func (d *Driver) spinInBackground() bool {
	visits := d.visits
	if d.spin(&Signal{}, true); len(d.chores) > 0 {
		return true
	}
	if d.spinner == 0 && d.visits <= visits {
		d.coolAll()
	}
	return false
}

func (d *Driver) spin(s *Signal, background bool) {
	d.turns++
	turn, start := d.turns, d.now()
	if d.spinner = turn; start-d.gaveUp < longestSpin {
		d.budget = longestSpin // a little more patience would have done
	}
	for yielded, shared := start, start; ; {
		worked := d.burst(s)
		if s.Fired() || s.Roused || background && len(d.chores) > 0 {
			d.budget = longestSpin
			break
		}
		now := d.now()
		if background && worked {
			start, yielded, d.budget = now, now, longestSpin
		}
		if now-start > d.budget || now < d.calmUntil && now-start > shortestSpin {
			d.budget, d.gaveUp = max(d.budget/2, shortestSpin), now
			break
		}
		share := d.alone || now-shared > shareEvery && !worked || len(d.chores) > 0 || d.woke.Load()
		yield := now-yielded > yieldEvery
		if !share && !yield && d.wanted.Load() == 0 && !d.due.Load() {
			continue
		}
		visits := d.visits
		if d.giveWay(share, yield); d.spinner != turn && (d.spinner != 0 || background) {
			return
		}
		if d.spinner = turn; background && d.visits > visits {
			break
		}
		if yielded = d.now(); share {
			shared = yielded
		}
	}
	d.spinner = 0
}

// giveWay lets go of the lock until those who want it have had it. It may also let other goroutines
// have the processor, and other threads the core.
func (d *Driver) giveWay(share, yield bool) {
	d.woke.Store(false)
	d.Unlock()
	for patience := 1000; d.wanted.Load() != 0 && patience > 0; patience-- {
	}
	if share || d.wanted.Load() != 0 {
		runtime.Gosched()
	}
	var took time.Duration
	if yield {
		before := d.now()
		sys.Yield()
		took = d.now() - before
	}
	d.Lock()
	switch now := d.now(); {
	case took > yieldLost:
		d.calmUntil = now + calmFor
	case took > yieldAlone && now > d.stayUntil:
		// The other thread is likely the peer. The chance keeps the two from moving together.
		if d.stayUntil = now + rand.N(2*sys.LeaveCoresEvery); rand.N(2) == 0 {
			sys.LeaveCores(sys.Core())
		}
	}
}
