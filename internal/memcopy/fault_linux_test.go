package memcopy

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/wire"
)

func TestAFaultNamesItsExtentAndSide(t *testing.T) {
	page := os.Getpagesize()
	holed, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(holed) }()
	if err := unix.Mprotect(holed[page:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	bad, good := [][]byte{holed}, [][]byte{make([]byte, 2*page)}
	// The first extent ends at the hole, into which only its prefetch reaches.
	extents := []wire.Extent{{Offset: int64(page) - 512, Len: 512}, {Offset: int64(page) - 256, Len: 512}}
	for _, mode := range []Mode{Cached, Streamed} {
		if f := Pairs(good, extents, bad, extents, mode); f == nil || *f != (Fault{Extent: 1, Source: true}) {
			t.Errorf("reading: %+v", f)
		}
		if f := Pairs(bad, extents, good, extents, mode); f == nil || *f != (Fault{Extent: 1}) {
			t.Errorf("writing: %+v", f)
		}
		long := Cursor{Memory: bad, Extents: []wire.Extent{{Len: uint32(page)}, {Offset: int64(page / 2), Len: uint32(page)}}}
		if f := long.Gather(good[0], mode); f == nil || *f != (Fault{Extent: 1, Source: true}) {
			t.Errorf("gathering long blocks: %+v", f)
		}
	}
}
