package chain

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct{ link Link[item] }

func TestAListBehavesLikeASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	items := make([]item, 8)
	var list List[item]
	var model []*item
	for step := range 5000 {
		it := &items[random.IntN(len(items))]
		if it.link.Listed() != slices.Contains(model, it) {
			t.Fatalf("step %d: Listed is %v", step, it.link.Listed())
		}
		switch at := random.IntN(len(model) + 1); {
		case it.link.Listed() || random.IntN(4) == 0:
			list.Remove(&it.link)
			model = slices.DeleteFunc(model, func(other *item) bool { return other == it })
		case at == len(model):
			list.Append(&it.link, it)
			model = append(model, it)
		case at == 0:
			list.InsertAfter(nil, &it.link, it)
			model = slices.Insert(model, 0, it)
		default:
			list.InsertAfter(&model[at-1].link, &it.link, it)
			model = slices.Insert(model, at, it)
		}
		got := slices.Collect(list.Backward)
		slices.Reverse(got)
		if !slices.Equal(got, model) || list.Empty() != (len(model) == 0) || len(model) > 0 && list.First() != model[0] {
			t.Fatalf("step %d: the list is %v, not %v", step, got, model)
		}
	}
}
