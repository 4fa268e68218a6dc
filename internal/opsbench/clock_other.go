//go:build !amd64

package opsbench

import "time"

// Counting from a start reads the monotonic clock alone, where time.Now would read the wall clock too.
var clockStart = time.Now()

func ticks() int64        { return int64(time.Since(clockStart)) }
func tickLength() float64 { return 1 }
