package testkit

import (
	"runtime"
	"testing"
)

// WantAllocation ends the test if work allocates more than that many bytes. The count is exact, but the
// whole process's, so work runs up to three times before it is blamed.
func WantAllocation(t testing.TB, limit int, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	for range 3 {
		runtime.ReadMemStats(&before)
		work()
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc <= uint64(limit) {
			return
		}
	}
	t.Fatalf("allocated %d bytes, and the most is %d", after.TotalAlloc-before.TotalAlloc, limit)
}
