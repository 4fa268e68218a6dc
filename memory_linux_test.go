package ferry_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// A placement is a kind of value for RegionOptions.Address.
type placement string

const (
	nowhere     placement = "none"
	free        placement = "free"
	pageAligned placement = "page-aligned"
	unaligned   placement = "unaligned"
	inUse       placement = "in use"
)

type combination struct {
	ferry.RegionOptions
	address placement
}

// An outcome is what the kernel should show of a region.
type outcome struct {
	err                            error
	resident, locked, huge, placed bool
	roundedUp                      bool
}

// An effect is a cell of the table.
type effect func(*outcome)

func fails(kind error) effect {
	return func(o *outcome) {
		if o.err == nil {
			o.err = kind
		}
	}
}

var (
	invalid        = fails(ferry.ErrInvalid)
	same    effect = func(*outcome) {}
	faulted effect = func(o *outcome) { o.resident = true }
	lazy    effect = func(o *outcome) { o.resident, o.huge = false, false }
	locked  effect = func(o *outcome) { o.resident, o.locked = true, true }
	placed  effect = func(o *outcome) { o.placed = true }
)

const lastProt = ferry.RemoteWrite

// memoryTable is the table of docs/memory.md. Every row that applies takes effect, from the top,
// and the first error wins.
var memoryTable = []struct {
	options                string
	applies                func(combination) bool
	alloc, register, store effect
}{
	{"none", func(combination) bool { return true },
		func(o *outcome) { o.resident, o.huge = true, true }, same, same},
	{"an unknown `Huge` value or `Prot` bit", func(c combination) bool { return c.Huge > ferry.HugeRequire || c.Prot >= lastProt<<1 },
		invalid, invalid, invalid},
	{"`Lazy` with `Prefault`", func(c combination) bool { return c.Lazy && c.Prefault },
		invalid, invalid, invalid},
	{"`Lazy` with `HugeRequire`", func(c combination) bool { return c.Lazy && c.Huge == ferry.HugeRequire },
		invalid, invalid, invalid},
	{"`Fixed` without `Address`", func(c combination) bool { return c.Fixed && c.address == nowhere },
		invalid, invalid, invalid},
	{"`Fixed`, not aligned to a page", func(c combination) bool { return c.Fixed && c.address == unaligned },
		invalid, invalid, invalid},
	{"`Fixed` with `HugeRequire`, not aligned to 2 MiB", func(c combination) bool { return c.Fixed && c.Huge == ferry.HugeRequire && c.address == pageAligned },
		invalid, invalid, invalid},
	{"`Fixed`, at an address in use", func(c combination) bool { return c.Fixed && c.address == inUse },
		fails(ferry.ErrBusy), invalid, invalid},
	{"`Fixed`", func(c combination) bool { return c.Fixed },
		placed, invalid, invalid},
	{"`Address`", func(c combination) bool { return c.address != nowhere },
		placed, invalid, invalid},
	{"`Prefault`", func(c combination) bool { return c.Prefault },
		same, faulted, invalid},
	{"`Lock`", func(c combination) bool { return c.Lock },
		locked, locked, invalid},
	{"`Lazy`", func(c combination) bool { return c.Lazy },
		lazy, lazy, invalid},
	{"`HugeNever`", func(c combination) bool { return c.Huge == ferry.HugeNever },
		func(o *outcome) { o.huge = false }, same, invalid},
	{"`HugeRequire`", func(c combination) bool { return c.Huge == ferry.HugeRequire },
		func(o *outcome) { o.roundedUp = true }, func(o *outcome) { o.resident, o.huge = true, true }, invalid},
}

func everyCombination() (all []combination) {
	for _, address := range []placement{nowhere, free, pageAligned, unaligned, inUse} {
		for huge := range ferry.HugeRequire + 2 {
			for bits := range 1 << 5 {
				all = append(all, combination{address: address, RegionOptions: ferry.RegionOptions{
					Fixed: bits&1 != 0, Lazy: bits&2 != 0, Prefault: bits&4 != 0, Lock: bits&8 != 0,
					Prot: ferry.Prot(bits & 16), Huge: huge,
				}})
			}
		}
	}
	return all
}

func (c combination) expect(call string) (o outcome) {
	for _, row := range memoryTable {
		if row.applies(c) {
			map[string]effect{"Alloc": row.alloc, "Register": row.register, "RegisterStore": row.store}[call](&o)
		}
	}
	return o
}

// The size holds one whole huge page, and part of a second.
const testedSize = hugePage + 100_000

func TestEveryCombinationOfMemoryOptions(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	hasHuge, hasLocks := canCollapse(t), canLock(t, 2*hugePage)
	occupant := freshBuffer(t, 2*hugePage)
	occupant[0] = 42
	for _, call := range []string{"Alloc", "Register", "RegisterStore"} {
		for _, c := range everyCombination() {
			name := fmt.Sprintf("%s/address=%s,fixed=%t,lazy=%t,prefault=%t,lock=%t,huge=%d,prot=%d",
				call, c.address, c.Fixed, c.Lazy, c.Prefault, c.Lock, c.Huge, c.Prot)
			t.Run(name, func(t *testing.T) {
				expected := c.expect(call)
				if expected.err == nil && (expected.locked && !hasLocks || expected.huge && !hasHuge) {
					testkit.Lacks(t, "MADV_COLLAPSE, or an RLIMIT_MEMLOCK of 4 MiB")
				}
				gap := freeAddress(t)
				c.Address = map[placement]uintptr{
					free: gap, pageAligned: gap + uintptr(os.Getpagesize()), unaligned: gap + 1, inUse: addressOf(occupant),
				}[c.address]
				c.check(t, agent, call, expected)
				if occupant[0] != 42 {
					t.Fatal("a mapping was replaced")
				}
			})
		}
	}
}

func (c combination) check(t *testing.T, agent *ferry.Agent, call string, expected outcome) {
	var region *ferry.Region
	var err error
	switch call {
	case "Alloc":
		region, err = agent.Alloc(testedSize, &c.RegionOptions)
	case "Register":
		region, err = agent.Register(freshBuffer(t, testedSize), &c.RegionOptions)
	default:
		region, err = agent.RegisterStore(closedStore{}, testedSize, &c.RegionOptions)
	}
	want(t, err, expected.err)
	if err != nil {
		return
	}
	memory := keeper(t)(region, nil).Bytes()
	if call == "RegisterStore" {
		return
	}

	if resident := residentBytes(t, memory); resident != map[bool]int{true: testedSize}[expected.resident] {
		t.Errorf("%d bytes are resident; want all: %t", resident, expected.resident)
	}
	if expected.placed {
		c.checkAddress(t, addressOf(memory))
	}
	clear(memory)
	counts := countPages(t, memory)
	// Pages from the pool are never swapped, and don't count as locked.
	if counts.pooled == 0 && (expected.locked && counts.locked < testedSize || !expected.locked && counts.locked > 0) {
		t.Errorf("after use %d bytes are locked; want all: %t", counts.locked, expected.locked)
	}
	// A mapping that starts off a huge page's boundary holds no whole one of this size.
	roomForHuge := addressOf(memory)%hugePage == 0 || !expected.placed || c.Huge == ferry.HugeRequire
	huge := counts.huge + counts.pooled
	if roomForHuge && (huge > 0) != expected.huge && (call == "Alloc" || expected.huge || !hugeByPolicy()) {
		t.Errorf("%d bytes lie in huge pages; want some: %t", huge, expected.huge)
	}
	if expected.roundedUp && (huge != 2*hugePage || len(memory) != testedSize) {
		t.Errorf("a region of %d bytes has %d in huge pages", len(memory), huge)
	}

	closeRegion(t, region)
	if after := countPages(t, memory); after.locked > 0 || call == "Register" && after.mapped < testedSize {
		t.Errorf("after Close: %+v", after)
	}
}

func (c combination) checkAddress(t *testing.T, got uintptr) {
	page := uintptr(os.Getpagesize())
	if c.Huge == ferry.HugeRequire {
		page = hugePage
	}
	if honoured := got == c.Address&^(page-1); honoured == (c.address == inUse) {
		t.Errorf("asked for address %#x, got %#x", c.Address, got)
	}
}

func TestTheDocsHaveTheSameTable(t *testing.T) {
	page, err := os.ReadFile("docs/memory.md")
	must(t, err)
	_, table, _ := strings.Cut(string(page), "| Options |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := strings.Split(table, "\n")[2:]
	if len(rows) != len(memoryTable) {
		t.Fatalf("the docs have %d rows, and the test %d", len(rows), len(memoryTable))
	}
	for i, row := range memoryTable {
		cells := strings.Split(strings.Trim(rows[i], "| "), " | ")
		if cells[0] != row.options {
			t.Fatalf("row %d is about %s, want %s", i, cells[0], row.options)
		}
		for column, effect := range []effect{row.alloc, row.register, row.store} {
			var o outcome
			effect(&o)
			documented := map[string]error{"`ErrInvalid`": ferry.ErrInvalid, "`ErrBusy`": ferry.ErrBusy}[cells[1+column]]
			if !errors.Is(o.err, documented) {
				t.Errorf("for %s the docs say %q, and the test expects error %v", row.options, cells[1+column], o.err)
			}
		}
	}
}
