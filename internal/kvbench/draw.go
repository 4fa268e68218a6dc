package kvbench

import (
	"math/rand/v2"
	"sync"
)

// drawBoth returns each side's blocks of a round.
func (w Workload) drawBoth(seed uint64) (picks [2][]int) {
	var sides sync.WaitGroup
	for s := range picks {
		sides.Go(func() { picks[s] = w.draw(side(s), seed) })
	}
	sides.Wait()
	return picks
}

// draw picks one side's blocks of a round: region by region, distinct, and in random order.
func (w Workload) draw(s side, seed uint64) []int {
	l, random := w.layout(s), rand.New(rand.NewPCG(seed, uint64(s)))
	picks, taken := make([]int, 0, w.Blocks()), make([]uint64, l.used/64+1)
	for region := range w.Regions {
		clear(taken)
		for left := w.movedPerRegion(); left > 0; {
			block := random.IntN(l.used)
			if word, bit := &taken[block/64], uint64(1)<<(block%64); *word&bit == 0 {
				*word |= bit
				picks = append(picks, region*l.listed+block)
				left--
			}
		}
	}
	return picks
}
