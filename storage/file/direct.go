package file

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/sys"
)

// alignment is what direct I/O on a file asks for. It is zero if there is no direct I/O.
type alignment struct {
	// memory divides addresses, and sector offsets and lengths.
	memory, sector int64
	// page is the unit in which the page cache holds the file.
	page int64
}

func roundDown(n, unit int64) int64 { return n - n%unit }
func roundUp(n, unit int64) int64   { return roundDown(n+unit-1, unit) }

func (a alignment) suits(buffer []byte) bool {
	return sys.Address(buffer)%uintptr(a.memory) == 0 && int64(len(buffer))%a.sector == 0
}

// unit divides the offset and length of each direct call. For a WRITE it is a page, so that no
// page is ever written both directly and through the cache, unless the writes overlap.
func (h *handle) unit() int64 {
	if h.op == ferry.Write {
		return h.align.page
	}
	return h.align.sector
}

func (h *handle) isAligned(v vector) bool {
	for _, buffer := range v.buffers {
		if !h.align.suits(buffer) {
			return false
		}
	}
	return v.offset%h.unit() == 0 && v.bytes%h.unit() == 0
}

func (h *handle) callDirect(ctx context.Context, v vector) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case h.isAligned(v):
		return h.moveAll(h.main, v)
	case h.op == ferry.Read:
		return h.bounce(v)
	}
	return h.writeUnaligned(v)
}

// writeUnaligned leaves partial pages to the page cache. There the kernel merges the bytes of all
// writers, in any process, and gives the file its exact size. Reading, patching and writing
// sectors here could do neither without a lock that every writer honours.
func (h *handle) writeUnaligned(v vector) error {
	head, rest := v.cut(roundUp(v.offset, h.align.page))
	pages, tail := rest.cut(roundDown(v.end(), h.align.page))
	if err := h.writeCached(head); err != nil {
		return err
	}
	var err error
	if h.isAligned(pages) {
		err = h.moveAll(h.main, pages)
	} else {
		err = h.bounce(pages)
	}
	if err != nil {
		return err
	}
	return h.writeCached(tail)
}

func (h *handle) writeCached(v vector) error {
	if v.bytes == 0 {
		return nil
	}
	cached, err := h.cachedFor(v)
	if err != nil {
		return err
	}
	return h.moveAll(cached, v)
}

func (h *handle) cachedFor(v vector) (descriptor, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cached.File == nil {
		d, err := h.store.open(ferry.Write, false)
		if err != nil {
			return d, err
		}
		if info, err := d.Stat(); err != nil || !os.SameFile(info, h.info) {
			return d, errors.Join(replaced(h.store.name()), err, d.release())
		}
		h.cached, h.cachedFrom = d, v.offset
	}
	h.cachedFrom = min(h.cachedFrom, roundDown(v.offset, h.align.page))
	h.cachedTo = max(h.cachedTo, roundUp(v.end(), h.align.page))
	return h.cached, nil
}

// bounceBuffers are used one to a call. The collector takes back those that lie idle.
var bounceBuffers = sync.Pool{New: func() any { return new([]byte) }}

// bounce moves the sectors that hold v through aligned memory. A WRITE must fill them.
func (h *handle) bounce(v vector) error {
	if v.bytes == 0 {
		return nil
	}
	start := roundDown(v.offset, h.align.sector)
	length := roundUp(v.end(), h.align.sector) - start
	room := bounceBuffers.Get().(*[]byte)
	defer bounceBuffers.Put(room)
	if int64(len(*room)) < length+h.align.page {
		*room = make([]byte, max(length, batchBytes+h.align.sector)+h.align.page)
	}
	address := sys.Address(*room)
	sectors := (*room)[-address%uintptr(h.align.page):][:length]

	rest := sectors[v.offset-start:]
	if h.op == ferry.Write {
		for _, buffer := range v.buffers {
			rest = rest[copy(rest, buffer):]
		}
		return h.moveAll(h.main, single(start, sectors))
	}
	// The file may end within the last sector.
	if err := single(start, sectors).moveAtLeast(h.main, ferry.Read, v.end()-start); err != nil {
		return failure("read", h.store.name(), err)
	}
	for _, buffer := range v.buffers {
		rest = rest[copy(buffer, rest):]
	}
	return nil
}
