package region

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ferry/ferry/internal/sys"
)

// The addresses lie in page zero, where there is nothing to unlock.
func TestLockCountsMatchAPlainModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var l locks
	var held []sys.Pages
	var model [40]int
	change := func(p sys.Pages, by int) {
		l.add(p, by)
		for address := range model {
			if p.Start <= uintptr(address) && uintptr(address) < p.End {
				model[address] += by
			}
			after := slices.IndexFunc(append(l.edges, edge{address: 99}), func(e edge) bool { return e.address > uintptr(address) })
			if got := l.before(after); got != model[address] {
				t.Fatalf("address %d has %d locks, want %d", address, got, model[address])
			}
		}
	}
	for step := 0; step < 2000 || len(held) > 0; step++ {
		if step < 2000 && r.IntN(12) >= len(held) {
			start := uintptr(r.IntN(30))
			held = append(held, sys.Pages{Start: start, End: start + 1 + uintptr(r.IntN(9))})
			change(held[len(held)-1], 1)
			continue
		}
		i := r.IntN(len(held))
		change(held[i], -1)
		held = slices.Delete(held, i, i+1)
	}
	if len(l.edges) > 0 {
		t.Fatalf("left with %v", l.edges)
	}
}
