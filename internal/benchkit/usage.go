package benchkit

import (
	"runtime"
	"time"
)

// Usage is what processes have consumed since they started.
type Usage struct {
	CPU time.Duration
	// HeapBytes and HeapObjects count allocations, whether or not they are still live.
	HeapBytes, HeapObjects int64
}

// OwnUsage returns this process's usage.
func OwnUsage() (Usage, error) {
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	cpu, err := cpuTime()
	return Usage{CPU: cpu, HeapBytes: int64(heap.TotalAlloc), HeapObjects: int64(heap.Mallocs)}, err
}

// Plus adds two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.CPU + other.CPU, u.HeapBytes + other.HeapBytes, u.HeapObjects + other.HeapObjects}
}

// Since returns what was consumed after an earlier reading.
func (u Usage) Since(earlier Usage) Usage {
	return Usage{u.CPU - earlier.CPU, u.HeapBytes - earlier.HeapBytes, u.HeapObjects - earlier.HeapObjects}
}
