package storagebench

import (
	"math"

	"golang.org/x/sys/unix"
)

// mostMemory leaves half of the RAM to the page cache and everything else.
func mostMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt64
	}
	return int64(info.Totalram) * int64(info.Unit) / 2
}
