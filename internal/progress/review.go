package progress

import (
	"runtime"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

const (
	// A poller reviews the lines itself after reviewEarly, and so moves the timer on before it fires.
	// Waking a thread each millisecond would cost a tenth of the speed where no core is idle.
	reviewEvery = time.Millisecond
	reviewEarly = reviewEvery / 2
	// loopVisits between two reviews show a caller who is in a loop.
	loopVisits = 32
	// rushVisits show one who will soon be through whatever waits. Moving more of a ring into the queue
	// would only keep it from catching up.
	rushVisits = 2048
)

// reviews go on while any line is hot.
type reviews struct {
	// There is one timer or the other, while there are lines.
	kernelTimer *sys.KernelTimer
	timer       *time.Timer
	// due has the next Unlock review, which it may do from earliest on.
	reviewing, due bool
	earliest       time.Duration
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
	d.reviewing, d.earliest = true, d.now()+reviewEarly
	if d.kernelTimer == nil && d.timer == nil {
		if d.kernelTimer = sys.NewKernelTimer(d.tick); d.kernelTimer == nil {
			d.timer = time.AfterFunc(reviewEvery, d.tick)
		}
	}
	if d.kernelTimer != nil {
		d.kernelTimer.Reset(reviewEvery)
	} else {
		d.timer.Reset(reviewEvery)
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
	d.awayAtReview = d.away
	d.hot = slices.DeleteFunc(d.hot, func(l *Line) bool {
		if unvisited || l.applied < drainBytes && (d.visits < rushVisits || l != d.recent) {
			d.Drain(l, drainBytes)
		}
		quiet := l.applied == 0 && (l != d.recent || d.spinner == 0 && d.visits < rushVisits)
		l.applied = 0
		return (unvisited || quiet) && d.cool(l)
	})
	if d.reviewing = len(d.all) > 0 && (len(d.hot) > 0 || d.visits > 0); d.reviewing {
		d.scheduleReview()
	}
	d.looping, d.visits, d.alone = d.visits >= loopVisits, 0, runtime.GOMAXPROCS(0) == 1
}
