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
)

// Pacer makes a loop give way to other goroutines.
type Pacer struct {
	poller *sys.PollerYield
	since  time.Time
	turns  int
}

// Pace is called between pieces of work.
func (p *Pacer) Pace() {
	if p.since.IsZero() {
		p.since = time.Now()
	} else if time.Since(p.since) >= turn {
		if p.turns++; p.turns%pollEvery != 0 || !p.poller.Yield() {
			runtime.Gosched()
		}
		p.since = time.Now()
	}
}

// Rested says that the loop has just waited, and so starts a new turn.
func (p *Pacer) Rested() { p.since = time.Time{} }
