// Package memcopy copies batches of scattered blocks at the speed of memory. It fetches the blocks
// to come while it copies one, and can bypass the cache on the way out. A memory fault is an
// error, not a crash.
//
// Each function here handles one bounded batch and is never inlined, which gives the collector a
// point at which to stop the goroutine.
package memcopy

import (
	"runtime/debug"
	"unsafe"

	"github.com/ferry/ferry/internal/wire"
)

// Mode says where the copied bytes should end up.
type Mode uint8

// The modes.
const (
	// Cached leaves them in the cache, for a reader that comes soon.
	Cached Mode = iota
	// Streamed writes them around the cache, which spares a read of each destination line.
	Streamed
)

const line = 64

// lead is how many bytes ahead of the copy its source is fetched. It covers memory's latency, and
// stays within the first-level cache.
var lead = 2048

// Fault says which extent of a batch could not be touched.
type Fault struct {
	Extent int
	// Source is true if it could not be read, and false if it could not be written.
	Source bool
}

// guard turns a memory fault into a Fault. Its fields describe the copy in progress.
type guard struct {
	extent   int
	source   uintptr
	length   uintptr
	mode     Mode
	previous bool
}

func newGuard(mode Mode) guard { return guard{mode: mode, previous: debug.SetPanicOnFault(true)} }

// finish must be deferred.
func (g *guard) finish(fault **Fault) {
	debug.SetPanicOnFault(g.previous)
	if g.mode == Streamed {
		fence()
	}
	if r := recover(); r != nil {
		at, ok := r.(interface{ Addr() uintptr })
		if !ok {
			panic(r)
		}
		*fault = &Fault{Extent: g.extent, Source: at.Addr()-g.source < g.length}
	}
}

// copy moves one block, and fetches the start of the one at next.
func (g *guard) copy(extent int, dst, src []byte, next uintptr) {
	g.extent, g.source, g.length = extent, address(src), uintptr(len(src))
	if len(src) > lead {
		// All but the end of a long block fetches ahead within the block itself.
		body := len(src) - lead
		body -= int(address(dst)+uintptr(body)) & (line - 1) & -min(body/line, 1)
		block(dst[:body], src[:body], g.source+uintptr(lead), g.mode)
		dst, src = dst[body:], src[body:]
	}
	block(dst, src, next, g.mode)
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func slice(memory [][]byte, x wire.Extent) []byte { return memory[x.Region][x.Offset:][:x.Len] }

// upcoming returns the address of the block that is a distance after extent i.
func upcoming(memory [][]byte, extents []wire.Extent, i int) uintptr {
	x := extents[min(i, len(extents)-1)]
	return address(memory[x.Region]) + uintptr(x.Offset)
}

// distance returns how many blocks make up the lead. Blocks in a batch tend to be alike.
func distance(extents []wire.Extent) int {
	return max(1, lead/max(int(extents[len(extents)/2].Len), line))
}

// Pairs copies each extent in src to the one in dst, which has the same length.
//
//go:noinline
func Pairs(dstMemory [][]byte, dst []wire.Extent, srcMemory [][]byte, src []wire.Extent, mode Mode) (fault *Fault) {
	g := newGuard(mode)
	defer g.finish(&fault)
	ahead := distance(src)
	for i, x := range src {
		g.copy(i, slice(dstMemory, dst[i]), slice(srcMemory, x), upcoming(srcMemory, src, i+ahead))
	}
	return nil
}

// Cursor is a position in a sequence of extents.
type Cursor struct {
	Memory  [][]byte
	Extents []wire.Extent
	// Index is the current extent, of which Skip bytes are done.
	Index, Skip int
}

// Next returns up to limit bytes at the cursor, and moves past them.
func (c *Cursor) Next(limit int) []byte {
	b := slice(c.Memory, c.Extents[c.Index])[c.Skip:]
	if len(b) > limit {
		c.Skip += limit
		return b[:limit]
	}
	c.Index, c.Skip = c.Index+1, 0
	return b
}

// Gather fills dst from the cursor on.
//
//go:noinline
func (c *Cursor) Gather(dst []byte, mode Mode) (fault *Fault) {
	g := newGuard(mode)
	defer g.finish(&fault)
	for ahead := distance(c.Extents); len(dst) > 0; {
		i := c.Index
		src := c.Next(len(dst))
		g.copy(i, dst[:len(src)], src, upcoming(c.Memory, c.Extents, i+ahead))
		dst = dst[len(src):]
	}
	return nil
}

// Scatter spreads src from the cursor on.
//
//go:noinline
func (c *Cursor) Scatter(src []byte, mode Mode) (fault *Fault) {
	g := newGuard(mode)
	defer g.finish(&fault)
	for len(src) > 0 {
		i := c.Index
		dst := c.Next(len(src))
		g.copy(i, dst, src[:len(dst)], address(src)+uintptr(max(len(dst), lead)))
		src = src[len(dst):]
	}
	return nil
}
