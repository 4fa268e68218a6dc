// Package latch has the lock of the paths that count nanoseconds.
package latch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/sys"
)

// spins are about a microsecond of loads.
const spins = 2000

// Latch is a mutex that unlocks with a plain store, and so costs one locked instruction and not two.
// Its zero value is unlocked.
//
// Those who find it taken queue on a sync.Mutex, and the first of them spins and then sleeps. Unlock
// may look for that sleeper before its own store shows. So the sleeper spins again after it has said
// that it sleeps, and for the sake of proof wakes by itself too.
type Latch struct {
	held atomic.Uint64
	// wanted counts those who wait. While asleep is set, newcomers queue behind them.
	wanted atomic.Int32
	asleep atomic.Bool

	queue sync.Mutex
	wake  chan struct{}
	timer *time.Timer
}

// Lock takes the latch.
func (l *Latch) Lock() {
	if l.asleep.Load() || !l.held.CompareAndSwap(0, 1) {
		l.contend()
	}
}

// TryLock takes the latch if it is free.
func (l *Latch) TryLock() bool { return l.held.CompareAndSwap(0, 1) }

// Unlock lets go.
func (l *Latch) Unlock() {
	if sys.StoreRelease(&l.held, 0); l.asleep.Load() {
		l.signal()
	}
}

// Wanted says whether somebody waits.
func (l *Latch) Wanted() bool { return l.wanted.Load() != 0 }

func (l *Latch) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Latch) spin() bool {
	for range spins {
		if l.held.Load() == 0 && l.TryLock() {
			return true
		}
	}
	return false
}

func (l *Latch) contend() {
	l.wanted.Add(1)
	defer l.wanted.Add(-1)
	l.queue.Lock()
	defer l.queue.Unlock()
	if l.spin() {
		return
	}
	if l.wake == nil {
		l.wake, l.timer = make(chan struct{}, 1), time.NewTimer(time.Hour)
	}
	for l.asleep.Store(true); !l.spin(); {
		l.timer.Reset(10 * time.Millisecond)
		select {
		case <-l.wake:
		case <-l.timer.C:
		}
	}
	l.asleep.Store(false)
	l.timer.Stop()
}
