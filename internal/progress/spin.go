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
	// wakeUp is about how long a frame takes to wake a sleeper.
	wakeUp = 50 * time.Microsecond
	// spinBytes take a peer up to longestSpin to copy.
	spinBytes = 512 << 10
	// longestWork is how long frames for others keep a caller from looking at its context.
	longestWork = time.Millisecond
	// yieldEvery is how long a poller keeps its core, unless another thread has lately wanted it.
	yieldEvery = 20 * time.Microsecond
	// shareEvery is how often it looks for goroutines that want its processor.
	shareEvery = 10 * time.Microsecond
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

	born                 time.Time
	calmUntil, stayUntil time.Duration
	// crowded counts the yields in a row that let another thread run, the last at crowdedAt.
	crowded   int
	crowdedAt time.Duration
	// A frame or a new wait before regretUntil shows that the last spin gave up too soon.
	regretUntil time.Duration
}

func (s *spinning) init() {
	s.born, s.budget = time.Now(), longestSpin
}

func (s *spinning) now() time.Duration { return time.Since(s.born) }

// Pause lets a tenth of a microsecond pass, or so, without a look at shared memory.
func Pause() {
	for start := time.Now(); time.Since(start) < 100*time.Nanosecond; {
	}
}

func (s *spinning) regret(now time.Duration) {
	if now < s.regretUntil {
		s.budget = longestSpin
	}
}

// All other calls here need the lock. A line that a caller names is the one that it expects a frame on, and
// may be nil.

// Visit says that a caller is at work, who may be expected to poll soon.
func (d *Driver) Visit(expected *Line) {
	d.visited = true
	if d.visits++; d.visits%loopVisits == 0 || expected != nil {
		d.visitSlowly(expected)
	}
}

func (d *Driver) visitSlowly(expected *Line) {
	if d.visits%loopVisits == 0 {
		d.noteTime(d.now())
	}
	if expected != nil && !expected.hot {
		d.heat(expected)
	}
}

// Sole returns the source of the only hot line, or nil. A caller may take a frame from it by itself,
// and then calls Applied.
func (d *Driver) Sole() Source {
	if len(d.hot) != 1 {
		return nil
	}
	return d.hot[0].source
}

// Applied counts a frame from the Sole source.
func (d *Driver) Applied(bytes int) {
	d.count(d.hot[0], bytes)
	d.Visit(nil)
}

// nextHot goes round the hot lines, of which there must be one.
func (d *Driver) nextHot() *Line {
	if d.next++; d.next >= len(d.hot) {
		d.next = 0
	}
	return d.hot[d.next]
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
	d.Visit(expected)
	for empty, budget := 0, lookFrames; budget > 0 && !done(); budget-- {
		if empty >= len(d.hot) {
			if empty = 0; !d.pollCold() {
				return
			}
		} else if d.poll(d.nextHot()) {
			empty = 0
		} else {
			empty++
		}
	}
}

// Glance polls for a microsecond or so, until a frame sets done. It never lets go of the lock.
func (d *Driver) Glance(expected *Line, done *bool) {
	d.Visit(expected)
	for spent := 0; spent < glanceCost && len(d.hot) > 0; {
		l := d.nextHot()
		d.count(l, l.source.Poll())
		if spent += l.cost; *done || d.mu.Wanted() {
			return
		}
	}
}

// burst says whether it applied a frame.
func (d *Driver) burst(s *Signal) (worked bool) {
	for spent := 0; spent < burstCost && len(d.hot) > 0; {
		l := d.nextHot()
		applied := d.poll(l)
		spent, worked = spent+l.cost, worked || applied
		if s.Fired() || s.Roused || d.mu.Wanted() || len(d.chores) > 0 && !applied {
			return worked
		}
	}
	return d.pollCold() || worked
}

// Spin polls until the signal fires or is roused, or until sleeping is the better way to wait. It
// lets go of the lock now and then. bytes is how much the peer has to copy first.
func (d *Driver) Spin(expected *Line, s *Signal, bytes int) {
	if s.Fired() || s.Roused {
		return
	}
	if expected == nil {
		expected = d.recent
	}
	d.Visit(expected)
	d.spin(s, 1+min(bytes/spinBytes, 4), false)
}

// spinInBackground returns true for a chore, and false once it has armed the lines or a caller polls.
func (d *Driver) spinInBackground() bool {
	visits := d.visits
	if d.spin(&Signal{}, 1, true); len(d.chores) > 0 {
		return true
	}
	if d.spinner == 0 && d.visits <= visits {
		d.coolAll()
	}
	return false
}

func (d *Driver) spin(s *Signal, stretch int, background bool) {
	d.turns++
	turn, start := d.turns, d.now()
	d.spinner = turn
	d.regret(start)
	for began, yielded, shareAt := start, start, start; ; {
		worked := d.burst(s)
		if s.Fired() || s.Roused || background && len(d.chores) > 0 {
			d.budget = longestSpin
			break
		}
		d.StartDeferred()
		now := d.now()
		if d.noteTime(now); worked && (background || now-began < longestWork) {
			start, yielded, d.budget = now, now, longestSpin
		}
		if now-start > time.Duration(stretch)*d.budget || now < d.calmUntil && now-start > shortestSpin {
			d.budget, d.regretUntil = max(d.budget/2, shortestSpin), start+time.Duration(stretch)*longestSpin+wakeUp
			break
		}
		share := !worked && now >= shareAt || len(d.chores) > 0 || d.woke.Load()
		yield := now-yielded > yieldEvery || d.crowded > 0
		if !share && !yield && !d.mu.Wanted() && !d.due {
			continue
		}
		visits := d.visits
		shared := d.giveWay(share, yield)
		if d.spinner != turn && (d.spinner != 0 || background) {
			return
		}
		if d.spinner = turn; background && d.visits > visits {
			break
		}
		if now = d.now(); yield {
			yielded = now
		}
		if shared { // their threads may be waiting for this core
			yielded = now - yieldEvery
		} else if share {
			shareAt = now + shareEvery
		}
	}
	d.spinner = 0
}

// giveWay lets go of the lock until those who want it have had it. It may also let other goroutines
// have the processor, and other threads the core. It says whether there were such goroutines.
func (d *Driver) giveWay(share, yield bool) (shared bool) {
	d.woke.Store(false)
	d.Unlock()
	for patience := 1000; d.mu.Wanted() && patience > 0; patience-- {
	}
	if d.mu.Wanted() {
		runtime.Gosched()
	} else if share {
		shared = d.share()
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
	case took > yieldAlone:
		d.sharedCore(now)
	case yield:
		d.crowded = 0
	}
	return shared
}

// sharedCore moves the thread if another keeps taking turns with it, which is then likely the peer.
// The chance keeps the two from moving together.
func (d *Driver) sharedCore(now time.Duration) {
	if now-d.crowdedAt > longestSpin {
		d.crowded = 0
	}
	if d.crowded, d.crowdedAt = d.crowded+1, now; d.crowded > 4 && now > d.stayUntil && rand.N(4) == 0 {
		d.stayUntil = now + sys.LeaveCoresEvery
		sys.LeaveCores(sys.Core())
	}
}
