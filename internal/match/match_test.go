package match

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type searchable interface {
	Add(*Entry[int])
	Remove(*Entry[int])
}

// follow makes random changes to a queue and to a plain list, and has check compare their searches.
// The queue grows and empties in turn, so that indexes come and go.
func follow(queue searchable, entry func(*rand.Rand) Pattern, check func(*rand.Rand, []*Entry[int])) {
	random := rand.New(rand.NewPCG(1, 2))
	var model, removed []*Entry[int]
	for step := range 30_000 {
		growing := step/500%2 == 0
		switch n := random.IntN(10); {
		case n == 0 && len(removed) > 0:
			e := removed[len(removed)-1]
			removed = removed[:len(removed)-1]
			i, _ := slices.BinarySearchFunc(model, e, func(a, b *Entry[int]) int { return a.Value - b.Value })
			model = slices.Insert(model, i, e)
			queue.Add(e)
		case growing && n < 8:
			model = append(model, &Entry[int]{Pattern: entry(random), Value: step})
			queue.Add(model[len(model)-1])
		case len(model) > 0:
			i := random.IntN(len(model))
			queue.Remove(model[i])
			removed = append(removed, model[i])
			model = slices.Delete(model, i, i+1)
		}
		check(random, model)
	}
}

func anyMessage(random *rand.Rand) Pattern {
	return Pattern{Source: 1 + random.Uint64N(3), Tag: random.Uint64N(256)}
}

// anyReceive has more classes than are indexed.
func anyReceive(random *rand.Rand) Pattern {
	return Pattern{Source: random.Uint64N(4), Tag: random.Uint64N(256), Mask: ^random.Uint64N(2 * maxClasses)}
}

func first(model []*Entry[int], accepts func(*Entry[int]) bool) *Entry[int] {
	if i := slices.IndexFunc(model, accepts); i >= 0 {
		return model[i]
	}
	return nil
}

func TestAReceiveFindsTheOldestMessageThatItAccepts(t *testing.T) {
	var queue Messages[int]
	follow(&queue, anyMessage, func(random *rand.Rand, model []*Entry[int]) {
		p := anyReceive(random)
		want := first(model, func(e *Entry[int]) bool { return p.Matches(e.Source, e.Tag) })
		if got := queue.Find(p); got != want {
			t.Fatalf("%+v finds %+v, want %+v", p, got, want)
		}
	})
}

func TestAMessageFindsTheOldestReceiveThatAcceptsIt(t *testing.T) {
	var queue Receives[int]
	follow(&queue, anyReceive, func(random *rand.Rand, model []*Entry[int]) {
		m := anyMessage(random)
		want := first(model, func(e *Entry[int]) bool { return e.Matches(m.Source, m.Tag) })
		if got := queue.Find(m.Source, m.Tag); got != want {
			t.Fatalf("%+v finds %+v, want %+v", m, got, want)
		}
	})
}
