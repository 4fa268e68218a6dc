// Package rail keeps the state and the speed of each way through the network to a peer.
package rail

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// memory is how much busy time a speed is averaged over.
	memory = 200 * time.Millisecond
	// Each hopeEvery without work a rail is hoped to be faster by its measured speed, so that one slow moment
	// doesn't shut it out for good. After staleAfter the next chunk outweighs all that is known.
	hopeEvery, staleAfter = time.Minute, 10 * time.Second
	// The first chunk may have been timed while the process was descheduled, so after it hope comes so much
	// sooner. With each of the next few it comes four times later.
	firstHope, doubtedChunks = hopeEvery >> (2 * doubtedChunks), 5
	// assumedMegabits stands in for a NIC that states none.
	assumedMegabits = 10_000
)

// Rail joins one of this host's NICs to one of a peer's.
type Rail struct {
	Name string
	// Megabits is the slower NIC's nominal speed, or 0.
	Megabits int
	// changed follows each Up or Down that has an effect. It may be nil.
	changed func(*Rail)
	// heard says that data has crossed since the last Heard.
	heard   atomic.Bool
	life    atomic.Pointer[life]
	carried atomic.Int64
	outages atomic.Int64

	mu sync.Mutex
	// The clock runs from since, while any chunks are timed.
	timed int
	since time.Time
	// The older a chunk is, the less it adds to bytes and seconds.
	bytes, seconds float64
	// samples counts the chunks that were timed, up to doubtedChunks+1.
	samples int
}

type life struct {
	context.Context
	end context.CancelCauseFunc
}

func newLife() *life {
	ctx, end := context.WithCancelCause(context.Background())
	return &life{ctx, end}
}

// New returns a rail that is up, unless whyDown says otherwise.
func New(name string, megabits int, whyDown string, changed func(*Rail)) *Rail {
	r, first := &Rail{Name: name, Megabits: megabits, changed: changed}, newLife()
	if r.life.Store(first); whyDown != "" {
		first.end(errors.New(whyDown))
	}
	return r
}

// Life ends when the rail next goes down, and has ended if it is down.
func (r *Rail) Life() context.Context { return r.life.Load().Context }

// IsUp says whether the rail is thought to work.
func (r *Rail) IsUp() bool { return r.Life().Err() == nil }

// WhyDown is empty while the rail is up.
func (r *Rail) WhyDown() string {
	if cause := context.Cause(r.Life()); cause != nil {
		return cause.Error()
	}
	return ""
}

// Set takes the rail down for a reason, or brings it up for none. A rail that is down takes the new reason.
func (r *Rail) Set(whyDown string) {
	r.mu.Lock()
	was := r.WhyDown()
	if was != "" && was != whyDown {
		fresh := newLife()
		if whyDown != "" {
			fresh.end(errors.New(whyDown))
		}
		r.life.Store(fresh)
		r.bytes, r.seconds, r.samples = 0, 0, 0
	} else if was == "" && whyDown != "" {
		r.outages.Add(1)
		r.life.Load().end(errors.New(whyDown))
	}
	if r.mu.Unlock(); (was == "") != (whyDown == "") && r.changed != nil {
		r.changed(r)
	}
}

// Outages counts the times that the rail has gone down.
func (r *Rail) Outages() int64 { return r.outages.Load() }

// Hear notes that data has crossed.
func (r *Rail) Hear() { r.heard.Store(true) }

// Heard says whether data has crossed since the last call.
func (r *Rail) Heard() bool { return r.heard.Swap(false) }

// StartTiming comes before a chunk that is large enough to tell of the speed.
func (r *Rail) StartTiming(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle(now) > min(staleAfter, r.hope()) {
		r.bytes, r.seconds = r.bytes/100, r.seconds/100
	}
	if r.timed++; r.timed == 1 {
		r.since = now
	}
}

// StopTiming follows each StartTiming, with the bytes that arrived. A chunk that failed has none.
func (r *Rail) StopTiming(now time.Time, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timed--; bytes > 0 {
		r.samples = min(r.samples+1, doubtedChunks+1)
		busy := max(now.Sub(r.since), 0)
		kept := math.Exp(-float64(busy) / float64(memory))
		r.bytes, r.seconds, r.since = r.bytes*kept+float64(bytes), r.seconds*kept+busy.Seconds(), now
	}
}

// Carried counts a chunk that has arrived.
func (r *Rail) Carried(bytes int64) {
	r.Hear()
	r.carried.Add(bytes)
}

// Bytes is the sum of Carried.
func (r *Rail) Bytes() int64 { return r.carried.Load() }

func (r *Rail) idle(now time.Time) time.Duration {
	if r.timed > 0 {
		return 0
	}
	return now.Sub(r.since)
}

func (r *Rail) hope() time.Duration { return firstHope << (2 * max(r.samples-1, 0)) }

// Nominal returns the bytes a second that the NICs state, or that are assumed.
func (r *Rail) Nominal() float64 { return float64(cmp.Or(r.Megabits, assumedMegabits)) * 1e6 / 8 }

// Speed returns the bytes a second while it was last busy, or 0.
func (r *Rail) Speed() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seconds == 0 {
		return 0
	}
	return r.bytes / r.seconds
}

// Expect returns the bytes a second to share work by, and whether they rest on a measurement.
func (r *Rail) Expect(now time.Time) (_ float64, measured bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seconds == 0 {
		return r.Nominal(), false
	}
	return r.bytes / r.seconds * (1 + float64(r.idle(now))/float64(r.hope())), true
}
