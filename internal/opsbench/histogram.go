package opsbench

import (
	"math"
	"math/bits"
	"time"
)

// precision is how many bits of a duration are kept below its highest: an error under 0.1%.
const precision = 10

// A histogram counts durations. Unlike a list of them it stays in the cache, and needs no sorting.
type histogram struct {
	counts [(64 - precision) << precision]uint64
	// previous is the clock's last reading, and tick its unit in nanoseconds.
	previous int64
	tick     float64
}

func (h *histogram) add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.counts[shift<<precision+int(d>>shift)]++
}

func (h *histogram) startLaps() { h.tick, h.previous = tickLength(), ticks() }

// lap adds the time since the lap before, with one reading of the clock.
func (h *histogram) lap() {
	now := ticks()
	h.add(time.Duration(float64(max(now-h.previous, 0)) * h.tick))
	h.previous = now
}

// percentile returns the least duration that the given percentage of all do not exceed.
func (h *histogram) percentile(percent float64) time.Duration {
	var total, seen uint64
	for _, count := range &h.counts {
		total += count
	}
	rank := uint64(math.Ceil(float64(total) * percent / 100))
	for bucket, count := range &h.counts {
		if seen += count; seen >= rank {
			shift := max(bucket>>precision-1, 0)
			return time.Duration(bucket-shift<<precision) << shift
		}
	}
	return 0
}
