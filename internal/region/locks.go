package region

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/sys"
)

// locks keeps overlapping regions locked: the kernel doesn't count, and one munlock undoes every
// mlock of a page.
type locks struct {
	mu    sync.Mutex
	pages map[*Region]sys.Pages
}

func (l *locks) acquire(r *Region, onFault bool) error {
	memory := r.Memory
	if r.mapping != nil { // locking part of a mapping would split its last huge page
		memory = r.mapping
	}
	pages := sys.Covering(memory, os.Getpagesize())
	if pages.Len() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pages == nil {
		l.pages = map[*Region]sys.Pages{}
	}
	l.pages[r] = pages // even a failed mlock may have locked some
	if err := pages.Lock(onFault); err != nil {
		return fault.New(fault.ErrLimit, "can't lock %d bytes: %w", pages.Len(), err)
	}
	return nil
}

func (l *locks) release(r *Region) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mine, ok := l.pages[r]
	if !ok {
		return
	}
	delete(l.pages, r)
	others := slices.DeleteFunc(slices.Collect(maps.Values(l.pages)), func(p sys.Pages) bool {
		return p.End <= mine.Start || p.Start >= mine.End
	})
	slices.SortFunc(others, func(a, b sys.Pages) int { return cmp.Compare(a.Start, b.Start) })
	for _, other := range append(others, sys.Pages{Start: mine.End, End: mine.End}) {
		if other.Start > mine.Start {
			sys.Pages{Start: mine.Start, End: other.Start}.Unlock()
		}
		mine.Start = max(mine.Start, other.End)
	}
}
