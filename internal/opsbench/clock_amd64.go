package opsbench

import (
	"sync"
	"time"
)

// ticks reads the time-stamp counter, as ucx_perftest does. Go's clock takes as long as a fetch-add.
func ticks() int64

// tickLength is in nanoseconds.
var tickLength = sync.OnceValue(func() float64 {
	start, first := time.Now(), ticks()
	time.Sleep(20 * time.Millisecond)
	return float64(time.Since(start)) / float64(ticks()-first)
})
