//go:build linux

package nixl

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sort"

	"github.com/ferry/ferry"
)

// Kind is a kind of memory, with NIXL's numbers.
type Kind uint8

// The kinds.
const (
	DRAM Kind = iota
	VRAM
	Block
	Object
	File
)

func (k Kind) String() string {
	return [...]string{"DRAM", "VRAM", "BLOCK", "OBJ", "FILE", "?"}[min(k, File+1)]
}

// A space is where addresses mean something: a device's memory, one file or one object.
type space struct {
	kind   Kind
	device uint64
}

// A place is a descriptor's range.
type place struct {
	space
	start, length uint64
}

func (p place) String() string {
	return fmt.Sprintf("%d bytes at %#x of %v device %d", p.length, p.start, p.kind, p.device)
}

// An entry is one registration.
type entry struct {
	place
	// origin is the address of the key's offset 0, and end that past its last byte.
	origin, end uint64
	key         ferry.Key
	// serial is greater for a later registration.
	serial uint64
	gone   bool

	// The rest is for the agent's own.
	region  *ferry.Region
	file    *os.File
	meta    string
	repeats int
}

func (e *entry) covers(p place) bool {
	return e.space == p.space && e.start <= p.start && p.start <= e.end && p.length <= e.end-p.start
}

func (e *entry) closeFile() {
	if e.file != nil {
		e.file.Close()
	}
}

// A shelf has one space's entries.
type shelf struct {
	// entries ascend by start, and reach[i] is the furthest end among the first i+1. It is made when needed.
	entries  []*entry
	reach    []uint64
	overlaps bool
}

// A table finds the registration that holds a range. They may overlap. The zero value is empty.
type table struct {
	shelves  map[space]*shelf
	removals uint64
}

func (s *shelf) after(start uint64) int {
	return sort.Search(len(s.entries), func(i int) bool { return s.entries[i].start > start })
}

func (t *table) add(e *entry) {
	if t.shelves == nil {
		t.shelves = map[space]*shelf{}
	}
	s := cmp.Or(t.shelves[e.space], &shelf{})
	t.shelves[e.space] = s
	s.entries, s.reach = slices.Insert(s.entries, s.after(e.start), e), s.reach[:0]
}

func (t *table) remove(e *entry) {
	s := t.shelves[e.space]
	i := s.after(e.start) - 1
	for s.entries[i] != e {
		i--
	}
	if s.entries, s.reach = slices.Delete(s.entries, i, i+1), s.reach[:0]; len(s.entries) == 0 {
		delete(t.shelves, e.space)
	}
	e.gone = true
	t.removals++
}

// exactly returns the entries of that very place, the last added first.
func (t *table) exactly(p place) (found []*entry) {
	if s := t.shelves[p.space]; s != nil {
		for i := s.after(p.start) - 1; i >= 0 && s.entries[i].start == p.start; i-- {
			if s.entries[i].place == p {
				found = append(found, s.entries[i])
			}
		}
	}
	return found
}

func (s *shelf) index() {
	if len(s.reach) > 0 {
		return
	}
	var reach uint64
	s.overlaps = false
	for _, e := range s.entries {
		s.overlaps = s.overlaps || e.start < reach
		reach = max(reach, e.end)
		s.reach = append(s.reach, reach)
	}
}

// find returns the newest entry that covers a place and is no newer than the horizon, or nil. The
// newest is the least likely to have been deregistered unknown to this agent.
func (t *table) find(p place, horizon uint64) (newest *entry, overlaps bool) {
	s := t.shelves[p.space]
	if s == nil {
		return nil, false
	}
	s.index()
	for i := s.after(p.start) - 1; i >= 0 && s.reach[i] >= p.start+p.length; i-- {
		if e := s.entries[i]; e.covers(p) && e.serial <= horizon && (newest == nil || e.serial > newest.serial) {
			newest = e
		}
	}
	return newest, s.overlaps
}

func (t *table) all() (entries []*entry) {
	for _, s := range t.shelves {
		entries = append(entries, s.entries...)
	}
	return entries
}
