// Package storagebench measures transfers to and from files and objects, through the public API,
// and checks the bytes that they move.
package storagebench

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/sys"
)

const (
	// Sparseness is how many blocks a scattered transfer passes for each that it moves.
	Sparseness = 4

	maxCount  = 100_000
	maxBlocks = 1 << 24
	maxDepth  = 256
)

// A Workload is some files or objects of one size, and how transfers use them.
type Workload struct {
	Count int           `json:"count"`
	Size  benchkit.Size `json:"bytes"`
	Block benchkit.Size `json:"block_bytes"`
	// Depth is the storage package's option, where zero is its default.
	Depth     int  `json:"depth"`
	Direct    bool `json:"direct"`
	NoIOUring bool `json:"no_io_uring"`
	Durable   bool `json:"durable"`
	Scattered bool `json:"scattered"`
}

// mostMemory leaves half of the RAM to the page cache and everything else.
func mostMemory() int64 {
	if !sys.Linux {
		return 64 << 30
	}
	return int64(sys.TotalRAM() / 2)
}

// Fitted returns the workload with a size of whole blocks, or says why it can't run.
func (w Workload) Fitted() (Workload, error) {
	if min(w.Size, w.Block) < benchkit.WordSize {
		return w, fmt.Errorf("a size of %v in blocks of %v: each must be at least %d B", w.Size, w.Block, benchkit.WordSize)
	}
	w.Block = min(w.Block, w.Size)
	w.Size -= w.Size % w.Block
	switch most := mostMemory(); {
	case w.Count < 1 || w.Count > maxCount:
		return w, fmt.Errorf("a count of %d: it must be from 1 to %d", w.Count, maxCount)
	case w.Depth < 0 || w.Depth > maxDepth:
		return w, fmt.Errorf("a depth of %d: it must be from 1 to %d, or 0 for the default", w.Depth, maxDepth)
	case int64(w.Size) > most/int64(w.Count):
		return w, fmt.Errorf("%d × %v must fit in memory, of which the benchmark takes at most %d MiB", w.Count, w.Size, most>>20)
	case w.blocks() > maxBlocks:
		return w, fmt.Errorf("%d blocks of %v: there may be at most %d", w.blocks(), w.Block, maxBlocks)
	case w.Scattered && w.blocks() < Sparseness:
		return w, errors.New("a scattered transfer moves one block in four, so it needs at least four")
	}
	return w, nil
}

// Bytes is what one transfer moves.
func (w Workload) Bytes() int64 {
	if w.Scattered {
		return w.blocks() / Sparseness * int64(w.Block)
	}
	return w.blocks() * int64(w.Block)
}

func (w Workload) blocks() int64 { return int64(w.Size/w.Block) * int64(w.Count) }

// A draw pairs blocks of the storage with blocks of memory, by their numbers.
type draw struct{ stored, memory []int }

func (w Workload) everyBlock() draw {
	all := make([]int, w.blocks())
	for i := range all {
		all[i] = i
	}
	return draw{all, all}
}

// draw picks the blocks of a transfer. Scattered ones are never neighbours in storage, since ferry
// would merge those into larger calls.
func (w Workload) draw() draw {
	if !w.Scattered {
		return w.everyBlock()
	}
	stored := rand.Perm(int(w.blocks() / Sparseness))
	for i, group := range stored {
		stored[i] = group*Sparseness + rand.IntN(Sparseness-1)
	}
	return draw{stored, rand.Perm(int(w.blocks()))[:len(stored)]}
}

// throughBuffers sends each MiB of a draw, in the order of the storage, through the next of a few
// blocks of memory. Calls that run at once then seldom share one.
func (w Workload) throughBuffers(d draw, buffers int) draw {
	perBuffer := max(1, int(1<<20/w.Block))
	if w.Scattered {
		perBuffer *= Sparseness
	}
	memory := make([]int, len(d.stored))
	for i, block := range d.stored {
		memory[i] = block / perBuffer % buffers
	}
	return draw{d.stored, memory}
}
