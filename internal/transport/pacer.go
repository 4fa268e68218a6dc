package transport

import (
	"runtime"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

// turn is how long a busy loop keeps its processor. Go itself would take it away only after 10 ms,
// and the host program's timers and goroutines would wait that long.
const turn = 500 * time.Microsecond

// Pacer makes a loop give way to other goroutines. Its zero value is ready.
type Pacer struct {
	// Poller, if set, lets goroutines that wait for the network run too.
	Poller *sys.PollerYield
	since  time.Time
}

// Pace is called between pieces of work.
func (p *Pacer) Pace() {
	if p.since.IsZero() {
		p.since = time.Now()
	} else if time.Since(p.since) >= turn {
		if !p.Poller.Yield() {
			runtime.Gosched()
		}
		p.since = time.Now()
	}
}
