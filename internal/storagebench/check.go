package storagebench

import (
	"context"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

func (s *Set) block(number int) []byte {
	return s.memory.Bytes()[number*int(s.Block):][:s.Block]
}

// fill gives the draw's memory new bytes, which its stored blocks are expected to hold from now on.
func (s *Set) fill(d draw) {
	base, filled := benchkit.NewPattern(), make([]bool, len(s.holds))
	for i, number := range d.memory {
		// Patterns that lie a block's length apart share no word.
		pattern := base + benchkit.Pattern(number*int(s.Block))
		if s.holds[d.stored[i]] = pattern; !filled[number] {
			pattern.Fill(s.block(number), 0)
			filled[number] = true
		}
	}
}

// spoil keeps what an earlier transfer left in memory from passing for a later one's.
func (s *Set) spoil(d draw) {
	for _, number := range d.memory {
		clear(s.block(number))
	}
}

func (s *Set) compare(d draw) error {
	perItem := int(s.Size / s.Block)
	for i, stored := range d.stored {
		if at := s.holds[stored].FirstMismatch(s.block(d.memory[i]), 0, 0); at >= 0 {
			return fmt.Errorf("wrong bytes at offset %d of number %d in %s", stored%perItem*int(s.Block)+at, stored/perItem, s.Path())
		}
	}
	return nil
}

// compareBuffers is for reads that overwrote each other: a buffer must start as one of its blocks does.
func (s *Set) compareBuffers(d draw) error {
	matched := map[int]bool{}
	for i, number := range d.memory {
		matched[number] = matched[number] || s.holds[d.stored[i]].FirstMismatch(s.block(number)[:benchkit.WordSize], 0, 0) < 0
	}
	for number, ok := range matched {
		if !ok {
			return fmt.Errorf("wrong bytes in buffer %d, from %s", number, s.Path())
		}
	}
	return nil
}

// readBack reads a draw's blocks and compares them.
func (s *Set) readBack(ctx context.Context, d draw) error {
	s.spoil(d)
	if err := s.transfer(ctx, nil, ferry.Read, d); err != nil {
		return err
	}
	return s.compare(d)
}

// CheckCopyOf says whether the set holds the same bytes as another of its shape.
func (s *Set) CheckCopyOf(ctx context.Context, source *Set) error {
	copy(s.holds, source.holds)
	return s.readBack(ctx, s.everyBlock())
}
