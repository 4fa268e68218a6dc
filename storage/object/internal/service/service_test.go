package service

import "testing"

func TestThePartGrowsWithTheObject(t *testing.T) {
	const mib, mostParts = 1 << 20, 10_000
	for size, want := range map[int64]int64{
		1: 8 * mib, 1 << 30: 8 * mib, 80_000 * mib: 8 * mib, 80_000*mib + 1: 16 * mib, 5 << 40: 528 * mib,
	} {
		if got := ScaledPart(size, mostParts); got != want {
			t.Errorf("an object of %d bytes has parts of %d, want %d", size, got, want)
		}
	}
}
