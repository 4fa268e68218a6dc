package region

import (
	"cmp"
	"os"
	"slices"
	"sync"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/sys"
)

// locks keeps overlapping regions locked: the kernel doesn't count, and one munlock undoes every
// mlock of a page.
type locks struct {
	mu sync.Mutex
	// edges are the addresses, in order, at which the number of locks changes.
	edges []edge
}

type edge struct {
	address uintptr
	// locks counts those on the pages from here to the next edge.
	locks int
}

func (l *locks) acquire(r *Region, onFault bool) error {
	memory := r.Memory
	if r.mapping != nil { // locking part of a mapping would split its last huge page
		memory = r.mapping
	}
	if len(memory) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r.locked = sys.Covering(memory, os.Getpagesize())
	l.add(r.locked, 1) // even a failed mlock may have locked some
	if err := r.locked.Lock(onFault); err != nil {
		return fault.New(fault.ErrLimit, "can't lock %d bytes: %w", r.locked.Len(), err)
	}
	return nil
}

func (l *locks) release(r *Region) {
	if r.locked.Len() > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.add(r.locked, -1)
	}
}

// add changes the count of some pages, and unlocks those for which it reaches zero.
func (l *locks) add(pages sys.Pages, change int) {
	first, last := l.split(pages.Start), l.split(pages.End)
	for i := first; i < last; i++ {
		if l.edges[i].locks += change; l.edges[i].locks == 0 {
			sys.Pages{Start: l.edges[i].address, End: l.edges[i+1].address}.Unlock()
		}
	}
	for _, i := range [...]int{last, first} {
		if l.edges[i].locks == l.before(i) {
			l.edges = slices.Delete(l.edges, i, i+1)
		}
	}
}

// split returns the index of the edge at an address, which it adds if need be.
func (l *locks) split(address uintptr) int {
	i, found := slices.BinarySearchFunc(l.edges, address, func(e edge, a uintptr) int { return cmp.Compare(e.address, a) })
	if !found {
		l.edges = slices.Insert(l.edges, i, edge{address, l.before(i)})
	}
	return i
}

func (l *locks) before(i int) int {
	if i == 0 {
		return 0
	}
	return l.edges[i-1].locks
}
