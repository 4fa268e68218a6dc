// Package opsbench measures the latency and throughput of single operations between two agents:
// tagged and active messages, writes, reads and atomics.
//
// The near side, a [Client], times batches of numbered operations, and the far side, [Serve],
// answers or receives them. The timed loops check the numbers. After each batch, whichever side
// received bytes compares all of them with a pattern that is new for the batch.
package opsbench

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/benchkit"
)

// A Test is a kind of operation.
type Test string

// The tests.
const (
	Tag    Test = "tag"
	Active Test = "active"
	Write  Test = "write"
	Read   Test = "read"
	// Atomic is a fetch-add on 64 bits.
	Atomic Test = "atomic"
)

// Tests lists the tests.
var Tests = []Test{Tag, Active, Write, Read, Atomic}

// twoSided says whether the far side runs a loop of its own.
func (t Test) twoSided() bool { return t == Tag || t == Active }

// Memory is the origin of both sides' buffers.
type Memory string

// The kinds of memory.
const (
	// Alloc is from Agent.Alloc.
	Alloc Memory = "alloc"
	// Heap is from make. It is registered only for the tests that need a key.
	Heap Memory = "heap"
)

// Memories lists the kinds of memory.
var Memories = []Memory{Alloc, Heap}

const (
	// WordSize is the size of an atomic, and of the sequence number with which a buffer starts.
	WordSize = benchkit.WordSize
	// DefaultWindow is that of ucx_perftest.
	DefaultWindow = 32

	maxSize   = 1 << 30
	maxWindow = 4096
	minTime   = time.Millisecond
	maxTime   = time.Hour
	// largestCopied is the longest message that Send copies, and so finishes without the receiver.
	largestCopied = 64 << 10
)

// A Case is one thing to measure.
type Case struct {
	Test   Test
	Size   benchkit.Size
	Memory Memory
	// Window is how many transfers or large messages are outstanding when throughput is measured.
	Window int
	// Time is how long a measurement lasts, after a warm-up of about a fifth of that.
	Time time.Duration
}

// Validate says why the case can't run, if it can't.
func (c Case) Validate() error {
	switch {
	case !slices.Contains(Tests, c.Test) || !slices.Contains(Memories, c.Memory):
		return fmt.Errorf("unknown test %q or memory %q", c.Test, c.Memory)
	case c.Size < WordSize || c.Size > maxSize:
		return fmt.Errorf("a size of %v is not from %d B, which holds a sequence number, to %v", c.Size, WordSize, benchkit.Size(maxSize))
	case c.Test == Atomic && c.Size != WordSize:
		return fmt.Errorf("an atomic has %d bytes, not %d", WordSize, c.Size)
	case c.Window < 1 || c.Window > maxWindow:
		return fmt.Errorf("a depth of %d is not from 1 to %d", c.Window, maxWindow)
	case c.Time < minTime || c.Time > maxTime:
		return fmt.Errorf("a time of %v is not from %v to %v", c.Time, minTime, maxTime)
	}
	return nil
}

func (c Case) large() bool { return c.Size > largestCopied }
