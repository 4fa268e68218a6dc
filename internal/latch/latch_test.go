package latch

import (
	"sync"
	"testing"
	"time"
)

func TestHoldersExcludeEachOtherWhetherWaitersSpinOrSleep(t *testing.T) {
	const holders, rounds = 8, 20_000
	var l Latch
	var all sync.WaitGroup
	count := 0
	for range holders {
		all.Go(func() {
			for round := range rounds {
				l.Lock()
				before := count
				if round%2000 == 0 {
					time.Sleep(100 * time.Microsecond)
				}
				count = before + 1
				l.Unlock()
			}
		})
	}
	if all.Wait(); count != holders*rounds {
		t.Fatalf("counted %d, want %d", count, holders*rounds)
	}
	if l.Wanted() || !l.TryLock() || l.TryLock() {
		t.Fatal("the latch is not free afterwards, or can be taken twice")
	}
}
