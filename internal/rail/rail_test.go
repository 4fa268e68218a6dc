package rail

import (
	"testing"
	"time"
)

const chunk = 1 << 20

// measure times one chunk, and returns when it ended.
func measure(r *Rail, start time.Time, took time.Duration) time.Time {
	r.StartTiming(start)
	r.StopTiming(start.Add(took), chunk)
	return start.Add(took)
}

// shutOutFor says how long it is until a rail is hoped to move a chunk within a time.
func shutOutFor(r *Rail, from time.Time, within time.Duration) (pause time.Duration) {
	for ; ; pause += 10 * time.Millisecond {
		if speed, _ := r.Expect(from.Add(pause)); chunk/speed <= within.Seconds() {
			return pause
		}
	}
}

func TestOneSlowFirstChunkIsSoonForgiven(t *testing.T) {
	r := New("eth0", 0, "", nil)
	now := measure(r, time.Now(), 20*time.Millisecond)
	pause := shutOutFor(r, now, time.Millisecond)
	if pause > 2*time.Second {
		t.Fatalf("a rail that seemed 20 times too slow once is shut out for %v", pause)
	}
	measure(r, now.Add(pause), time.Millisecond)
	if took := chunk / r.Speed(); took > 0.0013 {
		t.Errorf("after a chunk of 1 ms, one is thought to take %g s", took)
	}
}

func TestASlowRailIsMeasuredEverMoreRarely(t *testing.T) {
	r, start, chunks := New("tun0", 0, "", nil), time.Now(), 0
	for now := start; now.Sub(start) < time.Hour; chunks++ {
		now = measure(r, now, 20*time.Millisecond)
		now = now.Add(shutOutFor(r, now, time.Millisecond))
	}
	if chunks < 5 || chunks > 10 {
		t.Errorf("a rail that is 20 times too slow got %d chunks in an hour", chunks)
	}
}

func TestOutagesCountOnlyFalls(t *testing.T) {
	r := New("eth0", 0, "not yet tried", nil)
	for _, why := range []string{"no answer", "", "", "silent", "silent", "refused", "", "silent"} {
		r.Set(why)
	}
	if r.Outages() != 2 {
		t.Errorf("got %d outages, want 2", r.Outages())
	}
}
