package progress

import (
	"slices"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

const (
	// A poller reviews the lines itself a little early, and so moves the timer on before it wakes a
	// thread. Even that takes 10 µs in a virtual machine, so the period grows while a loop goes on.
	shortestPeriod = time.Millisecond
	longestPeriod  = 4 * time.Millisecond
	// loopVisits between two reviews show a caller who is in a loop.
	loopVisits = 32
	// A visit each rushGap shows one who will soon be through whatever waits. Moving more of a ring
	// into the queue would only keep it from catching up.
	rushGap = 400 * time.Nanosecond
)

// reviews go on while any line is hot.
type reviews struct {
	// There is one timer or the other, while there are lines.
	kernelTimer *sys.KernelTimer
	timer       *time.Timer
	// due has the next Unlock review, which it may do from earliest on.
	reviewing, due   bool
	period, earliest time.Duration
	// visits counts the callers' polls since the last review, and looping says that there were many
	// before it.
	visits  int
	looping bool
	// awayAtReview is the chore that the last review found the background at.
	awayAtReview uint64
}

func (r *reviews) inLoop() bool { return r.looping || r.visits >= loopVisits }

func (r *reviews) noteTime(now time.Duration) { r.due = r.reviewing && now >= r.earliest }

func (d *Driver) scheduleReview() {
	d.period = min(max(d.period, shortestPeriod), longestPeriod)
	d.reviewing, d.earliest = true, d.now()+d.period*3/4
	if d.kernelTimer == nil && d.timer == nil {
		if d.kernelTimer = sys.NewKernelTimer(d.tick); d.kernelTimer == nil {
			d.timer = time.AfterFunc(d.period, d.tick)
		}
	}
	if d.kernelTimer != nil {
		d.kernelTimer.Reset(d.period)
	} else {
		d.timer.Reset(d.period)
	}
}

func (r *reviews) stopReviews() {
	if r.kernelTimer != nil {
		r.kernelTimer.Close()
	} else if r.timer != nil {
		r.timer.Stop()
	}
	*r = reviews{}
}

func (d *Driver) tick() {
	d.Lock()
	defer d.Unlock()
	d.noteTime(d.now())
}

// review applies what pollers have left lying, and arms the lines that have gone quiet.
func (d *Driver) review() {
	d.due = false
	stuck := d.away != 0 && d.away == d.awayAtReview
	if stuck {
		d.away = 0
	}
	unvisited := d.visits == 0 && d.spinner == 0 && d.away == 0
	rushing := d.visits >= int(d.period/rushGap)
	if d.awayAtReview = d.away; d.visits >= loopVisits || d.spinner != 0 || d.away != 0 {
		d.period += d.period / 8
	} else {
		d.period = shortestPeriod
	}
	d.hot = slices.DeleteFunc(d.hot, func(l *Line) bool {
		if unvisited || l.applied < drainBytes && (!rushing || l != d.recent) {
			d.Drain(l, drainBytes)
		}
		quiet := l.applied == 0 && (l != d.recent || d.spinner == 0 && !rushing)
		l.applied = 0
		return (unvisited || quiet) && d.cool(l)
	})
	d.reviewDeferred()
	if d.reviewing = len(d.all) > 0 && (len(d.hot) > 0 || d.visits > 0 || len(d.held) > 0); d.reviewing {
		d.scheduleReview()
	}
	d.looping, d.visits = d.visits >= loopVisits, 0
}
