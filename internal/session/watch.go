package session

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/crew"
	"github.com/ferry/ferry/internal/wire"
)

const (
	// A rail is down once it has been silent for deadAfter pulses that another rail has answered. So a peer
	// that is stopped or overloaded loses none.
	pulse       = 100 * time.Millisecond
	deadAfter   = 4
	verdictTime = (deadAfter + 3) * pulse
	// watchFor is how long the pulses go on after they were last asked for, which the acceptor does at most
	// every askEvery.
	watchFor, askEvery = 5 * time.Second, time.Second
)

// watch finds which of several rails work, and only while that matters: an idle session sends nothing but
// heartbeats. The dialler keeps a connection on each rail, on which the acceptor echoes a byte.
type watch struct {
	// waiting counts the operations between Await and Awaited. timer fires a pulse after it was armed.
	waiting atomic.Int64
	armed   atomic.Bool
	timer   *time.Timer
	workers crew.Crew
	telling sync.Mutex
	// unanswered counts the latest pulses that no rail answered.
	unanswered atomic.Int32

	mu      sync.Mutex
	asked   time.Time
	running bool
	pulses  []pulser
}

// Await says that an operation waits for the peer until Awaited. If that lasts, the rails are watched.
func (s *Session) Await() {
	if len(s.rails) > 1 {
		s.watch.waiting.Add(1)
		s.watch.arm()
	}
}

// Awaited undoes an Await.
func (s *Session) Awaited() {
	if len(s.rails) > 1 {
		s.watch.waiting.Add(-1)
	}
}

func (w *watch) arm() {
	if !w.armed.Load() && !w.armed.Swap(true) {
		w.timer.Reset(pulse)
	}
}

func (s *Session) watchIfAwaited() {
	if s.watch.armed.Store(false); s.watch.waiting.Load() > 0 && s.onWire.Err() == nil {
		s.WatchRails()
		s.watch.arm()
	}
}

// WatchRails has the rails tried now, and watched for a few seconds.
func (s *Session) WatchRails() {
	if len(s.rails) == 1 {
		return
	}
	w := &s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case s.IsDialler():
		w.asked, w.running = time.Now(), w.running || w.workers.Go(s.judge)
	case time.Since(w.asked) > askEvery:
		w.asked = time.Now()
		_ = s.send(wire.WatchRails, nil) // fails only with the session
	}
}

func (s *Session) judge() {
	w := &s.watch
	for wanted := true; wanted; {
		s.judgeWhileAsked()
		w.mu.Lock()
		w.running = time.Since(w.asked) < watchFor && s.onWire.Err() == nil
		wanted = w.running
		w.mu.Unlock()
	}
}

func (s *Session) judgeWhileAsked() {
	w := &s.watch
	ctx, stop := context.WithCancel(s.onWire)
	var pulsers sync.WaitGroup
	defer pulsers.Wait()
	defer stop()
	w.unanswered.Store(0)
	for i := range w.pulses {
		w.pulses[i].silences = 0
		w.pulses[i].answered.Store(false)
		s.rails[i].Heard()
		pulsers.Go(func() { s.keepPulsing(ctx, i) })
	}
	for wanted := true; wanted && crew.Pause(ctx, pulse) == nil; {
		s.judgePulse()
		w.mu.Lock()
		wanted = time.Since(w.asked) < watchFor
		w.mu.Unlock()
	}
}

func (s *Session) judgePulse() {
	var answered [wire.MaxRails]bool
	for i := range s.rails {
		answered[i] = s.watch.pulses[i].answered.Swap(false)
	}
	anyAnswered := answered != [wire.MaxRails]bool{}
	if anyAnswered {
		s.watch.unanswered.Store(0)
	} else {
		s.watch.unanswered.Add(1)
	}
	for i, r := range s.rails {
		p := &s.watch.pulses[i]
		if heard := r.Heard(); heard || answered[i] || !r.IsUp() {
			p.silences = 0
		} else if anyAnswered {
			p.silences++
		}
		conn := p.conn.Load()
		if p.silences == deadAfter {
			r.Set(fmt.Sprintf("it was silent for %v while another rail answered", deadAfter*pulse))
		}
		if conn != nil && !r.IsUp() {
			(*conn).Close() // a new one must prove the rail, and this one's retransmissions would come ever more rarely
		} else if conn != nil {
			_, _ = (*conn).Write([]byte{0}) // the reader sees a failure
		}
	}
}
