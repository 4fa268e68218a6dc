package benchkit

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
)

const (
	// WordSize is the unit of a pattern.
	WordSize = 8
	// MaxRegion is the largest region within which a pattern's words are unique.
	MaxRegion = 1 << 40
	// wordStep is odd, so multiplying by it maps distinct positions to distinct words.
	wordStep = 0x9e3779b97f4a7c15
)

// A Pattern gives each word of some numbered regions a value that no other word has.
type Pattern uint64

// NewPattern returns a random pattern.
func NewPattern() Pattern { return Pattern(rand.Uint64()) }

func (p Pattern) wordAt(region, offset int) uint64 {
	return (uint64(p) + uint64(region)*MaxRegion + uint64(offset/WordSize)) * wordStep
}

// Fill writes the pattern to the start of a region.
func (p Pattern) Fill(memory []byte, region int) {
	word := p.wordAt(region, 0)
	for ; len(memory) >= WordSize; memory = memory[WordSize:] {
		binary.LittleEndian.PutUint64(memory, word)
		word += wordStep
	}
	copy(memory, binary.LittleEndian.AppendUint64(nil, word))
}

// FirstMismatch returns the offset of the first word in block that is not the pattern's from that
// place on, or -1.
func (p Pattern) FirstMismatch(block []byte, region, offset int) int {
	word, rest := p.wordAt(region, offset), block
	for ; len(rest) >= WordSize; rest = rest[WordSize:] {
		if binary.LittleEndian.Uint64(rest) != word {
			return len(block) - len(rest)
		}
		word += wordStep
	}
	if len(rest) > 0 && !bytes.HasPrefix(binary.LittleEndian.AppendUint64(nil, word), rest) {
		return len(block) - len(rest)
	}
	return -1
}
