// Package memcopy copies batches of scattered blocks at the speed of memory. It fetches the blocks
// to come while it copies one, and can bypass the cache on the way out. A memory fault is an
// error, not a crash.
//
// Each function here handles one bounded batch and is never inlined, which gives the collector a
// point at which to stop the goroutine.
package memcopy

import (
	"runtime/debug"
	"slices"

	"github.com/ferry/ferry/internal/sys"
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

// Fault says which extent of a batch could not be touched.
type Fault struct {
	Extent int
	// Source is true if it could not be read, and false if it could not be written.
	Source bool
}

// Cursor is a position in a sequence of extents.
type Cursor struct {
	Memory  [][]byte
	Extents []wire.Extent
	// Index is the current extent, of which Skip bytes are done.
	Index, Skip int
}

func slice(memory [][]byte, x wire.Extent) []byte { return memory[x.Region][x.Offset:][:x.Len] }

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

func (c *Cursor) find(address uintptr) int {
	return slices.IndexFunc(c.Extents, func(x wire.Extent) bool { return address-sys.Address(slice(c.Memory, x)) < uintptr(x.Len) })
}

// catch must be deferred. It restores the goroutine's setting, and turns a fault into its extent.
func catch(panicOnFault bool, mode Mode, dst, src *Cursor, fault **Fault) {
	debug.SetPanicOnFault(panicOnFault)
	if mode == Streamed {
		fence()
	}
	address, faulted := faultAddress(recover())
	if !faulted {
		return
	}
	if extent := src.find(address); extent >= 0 {
		*fault = &Fault{Extent: extent, Source: true}
	} else {
		*fault = &Fault{Extent: max(dst.find(address), 0)}
	}
}

// Faults runs work, and says whether a memory fault has ended it.
func Faults(work func()) (faulted bool) {
	panicOnFault := debug.SetPanicOnFault(true)
	defer func() {
		if debug.SetPanicOnFault(panicOnFault); faulted { // recover costs as much as a small copy
			_, faulted = faultAddress(recover())
		}
	}()
	faulted = true
	work()
	return false
}

// Copy is copy, and says whether it was spared a memory fault.
func Copy(dst, src []byte) (ok bool) { return !Faults(func() { copy(dst, src) }) }

// CopyLong is Copy of all of dst, and faster for more than the second-level cache holds.
func CopyLong(dst, src []byte) (ok bool) {
	if len(dst) < 256<<10 {
		return Copy(dst, src)
	}
	whole := []wire.Extent{{Len: uint32(len(dst))}}
	return Pairs([][]byte{dst}, whole, [][]byte{src}, whole, Cached) == nil
}

// Clone is bytes.Clone into room's array if that is long enough, and says whether it was spared a memory fault.
func Clone(room, src []byte) (clone []byte, ok bool) {
	clone = slices.Grow(room[:0], len(src))[:len(src)]
	return clone, Copy(clone, src)
}

// faultAddress takes what recover gave, and panics again if that is no memory fault.
func faultAddress(recovered any) (address uintptr, faulted bool) {
	if recovered == nil {
		return 0, false
	}
	at, ok := recovered.(interface{ Addr() uintptr })
	if !ok {
		panic(recovered)
	}
	return at.Addr(), true
}

// Pairs copies each extent in src to the one in dst, which has the same length.
//
//go:noinline
func Pairs(dstMemory [][]byte, dst []wire.Extent, srcMemory [][]byte, src []wire.Extent, mode Mode) (fault *Fault) {
	defer catch(debug.SetPanicOnFault(true), mode, &Cursor{Memory: dstMemory, Extents: dst}, &Cursor{Memory: srcMemory, Extents: src}, &fault)
	if len(src) == 1 && src[0].Len <= lead { // not worth setting a queue up
		move(slice(dstMemory, dst[0]), slice(srcMemory, src[0]))
		return nil
	}
	var q queue
	q.init(mode, src)
	for i, x := range src {
		q.add(slice(dstMemory, dst[i]), slice(srcMemory, x))
	}
	q.finish(nil)
	return nil
}

// Gather fills dst from the cursor on.
//
//go:noinline
func (c *Cursor) Gather(dst []byte, mode Mode) (fault *Fault) {
	defer catch(debug.SetPanicOnFault(true), mode, &Cursor{}, c, &fault)
	var q queue
	q.init(mode, c.Extents)
	for q.gathers = true; len(dst) > 0; {
		src := c.Next(len(dst))
		q.add(dst[:len(src)], src)
		dst = dst[len(src):]
	}
	upcoming := *c
	q.finish(&upcoming)
	return nil
}

// Scatter spreads src from the cursor on.
//
//go:noinline
func (c *Cursor) Scatter(src []byte, mode Mode) (fault *Fault) {
	defer catch(debug.SetPanicOnFault(true), mode, c, &Cursor{}, &fault)
	var q queue
	q.init(mode, c.Extents)
	for len(src) > 0 {
		dst := c.Next(len(src))
		q.add(dst, src[:len(dst)])
		src = src[len(dst):]
	}
	q.finish(nil)
	return nil
}

// Announce readies memory that the kernel is about to copy. It starts the page walks all at once,
// which the kernel would wait for one by one.
func Announce(b []byte) {
	const page = 4096
	for offset := 0; offset < len(b); offset += page {
		prefetch(sys.Address(b) + uintptr(offset))
	}
}
