package progress

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// missesBetweenTurns is how often a caller may poll in vain before it lets other goroutines run.
const missesBetweenTurns = 64

// others lets a poller give way to the goroutines that wait for a processor, such as the one that it has
// just handed a request to. It asks first, since an idle Gosched wakes a thread, which costs far more.
type others struct {
	asking atomic.Bool
	sample [1]metrics.Sample
	misses atomic.Uint32
}

// share says whether there were any. It must not have the lock.
func (o *others) share() (waiting bool) {
	if o.asking.Swap(true) {
		return false
	}
	o.sample[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(o.sample[:])
	waiting = o.sample[0].Value.Uint64() > 0
	if o.asking.Store(false); waiting {
		runtime.Gosched()
	}
	return waiting
}

// Missed is called, without the lock, by one who has polled in vain and may do so in a bare loop.
func (d *Driver) Missed() {
	if d.misses.Add(1)%missesBetweenTurns == 0 {
		d.share()
	}
}
