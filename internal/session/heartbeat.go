package session

import (
	"fmt"
	"sync"
	"time"
)

const (
	// A session with several rails has one more beat, to find a dead rail before the timeout.
	beatsPerTimeout = 4
	// beatPhases is how many times in an interval an agent wakes for all its peers.
	beatPhases = 4
)

// firstBeat falls on one of a few phases of the wall clock, which both ends pick alike. Waking costs far more
// than a heartbeat does, so those of many peers go out together, and come in together if the clocks agree.
func (s *Session) firstBeat(interval time.Duration) time.Time {
	now, phase := time.Now(), interval/beatPhases*time.Duration(s.id[0]%beatPhases)
	return now.Add(interval - (time.Duration(now.UnixNano())+phase)%interval)
}

// heart sends heartbeats, and loses a silent peer. It counts its own ticks and not the clock, so a process that
// was itself stopped doesn't blame its peer. It is a timer, since the collector scans each goroutine's stack.
type heart struct {
	mu                sync.Mutex
	timer             *time.Timer
	next              time.Time
	interval, silence time.Duration
}

func (s *Session) startHeart() {
	h, beats := &s.heart, time.Duration(beatsPerTimeout)
	if len(s.rails) > 1 {
		beats++
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.interval = max(min(s.endpoint.cfg.Timeout, s.peer.Timeout)/beats, time.Millisecond)
	h.next = s.firstBeat(h.interval)
	s.heard.Store(true) // the handshake counts, since the first interval is short
	h.timer = time.AfterFunc(time.Until(h.next), s.beat)
}

// stop follows the hang-up, and waits for a beat that is under way.
func (h *heart) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer.Stop()
}

func (s *Session) beat() {
	h := &s.heart
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.onWire.Err() != nil {
		return
	}
	s.out.rest()
	s.acknowledge()
	s.handler.Beat()
	if h.silence += h.interval; s.heard.Swap(false) {
		h.silence = 0
	} else if h.silence >= 2*h.interval {
		s.WatchRails()
	}
	if timeout := s.endpoint.cfg.Timeout; h.silence >= timeout {
		s.Fail(fmt.Errorf("it was silent for %v", timeout))
		return
	}
	late := time.Since(h.next)
	h.next = h.next.Add(late - late%h.interval + h.interval)
	h.timer.Reset(time.Until(h.next))
}
