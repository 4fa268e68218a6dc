package kvbench

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
)

const (
	wordSize    = 8
	regionShift = 40
	// wordStep is odd, so multiplying by it maps distinct positions to distinct words.
	wordStep = 0x9e3779b97f4a7c15
)

// A pattern gives each word of a pool a value that no other word has.
type pattern uint64

func (p pattern) wordAt(region, offset int) uint64 {
	return (uint64(p) + uint64(region)<<regionShift + uint64(offset/wordSize)) * wordStep
}

// fill writes the pattern to the start of a region.
func (p pattern) fill(memory []byte, region int) {
	for word := p.wordAt(region, 0); len(memory) >= wordSize; memory = memory[wordSize:] {
		binary.LittleEndian.PutUint64(memory, word)
		word += wordStep
	}
}

// firstMismatch returns the offset of the first word in block that is not the pattern's from that
// place on, or -1.
func (p pattern) firstMismatch(block []byte, region, offset int) int {
	word := p.wordAt(region, offset)
	for rest := block; len(rest) >= wordSize; rest = rest[wordSize:] {
		if binary.LittleEndian.Uint64(rest) != word {
			return len(block) - len(rest)
		}
		word += wordStep
	}
	return -1
}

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
