// Package kvbench moves KV-cache blocks between two agents, times that, and checks every byte.
//
// The near side, a [Client], starts every transfer. The far side, a [Server], holds the other pool.
// Both derive a round's blocks and their contents from seeds, so that no index and no expected
// byte has to travel by the route under test.
package kvbench

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/sys"
)

// A Shape is the layout of a model's KV cache, and the part of it that one prompt fills.
type Shape struct {
	Name    string
	Regions int
	// Block is a block's length in bytes. The near side's blocks touch each other, and the far
	// side's start FarStride apart.
	Block, FarStride int
	// Moved blocks of each region move in a round, out of the Capacity that it has on a real GPU.
	Moved, Capacity int
}

// Shapes are those of a 4,096-token prompt, in pages of 16 tokens, with a region for the keys and
// one for the values of each layer.
var Shapes = []Shape{
	{Name: "8b", Regions: 64, Block: 32 << 10, FarStride: 32 << 10, Moved: 256},
	{Name: "70b-tp8", Regions: 160, Block: 4 << 10, FarStride: 4 << 10, Moved: 256, Capacity: 85_000},
	// The far side holds two heads for each token, and the near side wants one of them.
	{Name: "70b-reshard", Regions: 160, Block: 256, FarStride: 512, Moved: 4096, Capacity: 944_000},
}

func (s Shape) String() string { return s.Name }

// A Workload is a shape in a pool of memory on each side.
type Workload struct {
	Shape
	Memory Memory
	// Pool is how many bytes each side uses, in equal parts at the starts of its regions.
	Pool int64
	// FullLists makes lazy regions of the shape's Capacity, rather than of the pool's size.
	FullLists bool
}

// MaxPool is the largest pool on any machine.
const MaxPool = 64 << 30

const (
	maxRegions = 4096
	// maxRegion keeps the pattern's words unique, and every product of sizes within 64 bits.
	maxRegion = benchkit.MaxRegion
)

// Validate says why the workload can't run on this machine, if it can't.
func (w Workload) Validate() error {
	origins, err := w.Memory.origins()
	// The other side's pool needs room too, and everything else a fifth of the RAM.
	largest := int64(min(MaxPool, sys.TotalRAM()/5*2))
	if origins[near].kind == CUDA && origins[far].kind == CUDA {
		largest = MaxPool // the GPUs have their own say
	}
	switch {
	case err != nil:
		return err
	case w.Regions < 1 || w.Regions > maxRegions || w.Moved < 1:
		return fmt.Errorf("a shape needs 1 to %d regions, and a block to move in each", maxRegions)
	case w.Block < benchkit.WordSize || w.Block%benchkit.WordSize != 0 || w.FarStride%benchkit.WordSize != 0 || w.FarStride < w.Block:
		return fmt.Errorf("blocks of %d bytes, %d apart: both must be multiples of %d, and blocks can't overlap",
			w.Block, w.FarStride, benchkit.WordSize)
	case w.FarStride > maxRegion || w.Capacity < 0 || w.Capacity > maxRegion/w.FarStride:
		return fmt.Errorf("a region holds at most %s", byteCount(maxRegion))
	case w.Pool > largest:
		return fmt.Errorf("a pool of %s is too large: this machine allows %s", byteCount(w.Pool), byteCount(largest))
	case w.layout(far).used < 1:
		return fmt.Errorf("a pool of %s is too small: shape %s needs %s for one block in each region",
			byteCount(w.Pool), w.Name, byteCount(int64(w.Regions*w.FarStride)))
	case w.FullLists && (!origins[near].canBeLazy() || !origins[far].canBeLazy()):
		return fmt.Errorf("full lists need lazy memory, which %s is not: alloc, or register on Linux", w.Memory)
	}
	return nil
}

// Blocks is how many blocks a round moves: the shape's number, or all that fit a smaller pool.
func (w Workload) Blocks() int { return w.Regions * w.movedPerRegion() }

// Bytes is how much a round moves.
func (w Workload) Bytes() int64 { return int64(w.Blocks()) * int64(w.Block) }

// ListBlocks is the length of the list of the far side's blocks.
func (w Workload) ListBlocks() int { return w.Regions * w.layout(far).listed }

func (w Workload) movedPerRegion() int { return min(w.Moved, w.layout(far).used) }

type side int

const (
	near side = iota
	far
)

func (s side) other() side { return 1 - s }

// layout describes each region of one side. Of its listed blocks, rounds touch the first used.
type layout struct{ stride, used, listed int }

func (w Workload) layout(s side) layout {
	l := layout{stride: w.Block}
	if s == far {
		l.stride = w.FarStride
	}
	l.used = int(w.Pool / int64(w.Regions*l.stride))
	l.listed = l.used
	if w.FullLists {
		l.listed = max(l.used, w.Capacity)
	}
	return l
}

// locate returns where a block of the side's list lies.
func (l layout) locate(block int) (region, offset int) {
	return block / l.listed, block % l.listed * l.stride
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
