package storagetest

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
)

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// heapGrowth is the most by which the live heap grew while work ran.
func heapGrowth(work func() error) (growth int64, err error) {
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	runtime.GC()
	runtime.GC() // a pool takes two to empty
	before, done := liveHeap(), make(chan error)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return max(growth, liveHeap()-before), err
		case <-time.After(time.Millisecond):
			growth = max(growth, liveHeap()-before)
		}
	}
}

// With a store at both ends every byte passes through buffers, and over TCP through both agents'.
func TestStagingMemoryIsBounded(t *testing.T) {
	onEveryKind(t, []placement{overTCP}, func(r *rig) {
		size, most := int64(64*mib), int64(24*mib)
		if r.whole { // 64 MiB at each agent, and up to six parts of 8 MiB here and in an SDK
			size, most = 384*mib, 184*mib
		}
		key, other := r.region("large", options{size: size, depth: 2}).Key(), r.store(size, endless)
		for _, d := range []direction{save, load} {
			request := r.request(d, r.blocks(key.Span()), r.blocks(other.Span()))
			// What is allocated during a collection counts as live, and under the race detector a pool
			// drops buffers at random. That only adds, so the least of a few runs is the truest.
			growth := int64(math.MaxInt64)
			for try := 0; try < 3 && growth > most; try++ {
				grown, err := heapGrowth(func() error { return r.run(request) })
				testkit.Must(r, err)
				growth = min(growth, grown)
			}
			if growth > most {
				r.Errorf("a %s of %d MiB held %d MiB, want at most %d", d, size/mib, growth/mib, most/mib)
			}
		}
	})
}
