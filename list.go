package ferry

import "github.com/ferry/ferry/internal/plan"

// A Span is a run of blocks in one region. With Stride 0 it is one block of Len bytes at Offset,
// and Count is 0 or 1. Otherwise it is exactly Count blocks, possibly none, whose starts lie Stride
// apart. An empty block keeps its number and needs no key.
type Span struct {
	_ struct{}

	// Key names the region.
	Key Key
	// Offset, Len and Stride are in bytes, and Count in blocks.
	Offset, Len, Stride, Count int64
}

// A List numbers blocks through its spans. It is immutable, costs memory only for its spans, and
// belongs to no side: with symmetric keys, one list serves every peer.
type List struct {
	_    struct{}
	_    [0]func() // not comparable, so that it can gain a slice
	list *plan.List
}

// NewList checks the spans against their keys' sizes, once. A list has at most 2^24 spans and
// 2^32-1 blocks.
func NewList(spans ...Span) (*List, error) {
	l, err := newList(spans)
	return l, wrap("new list", err)
}

func newList(spans []Span) (*List, error) {
	list, err := plan.NewList(len(spans), func(i int) plan.Span {
		s := &spans[i]
		return plan.Span{Key: s.Key.key, Offset: s.Offset, Len: s.Len, Stride: s.Stride, Count: s.Count}
	})
	if err != nil {
		return nil, err
	}
	return &List{list: list}, nil
}

func (l *List) core() *plan.List {
	if l == nil {
		return nil
	}
	return l.list
}

// Blocks is a selection from a [List]. The zero value is invalid.
type Blocks struct {
	_      struct{}
	choice plan.Choice
}

// All selects every block, in order.
func (l *List) All() Blocks { return Blocks{choice: plan.Choice{List: l.core(), All: true}} }

// Pick selects blocks by their numbers, at most 2^28 of them; an empty or nil index picks nothing.
// The index is read, checked and copied by [Peer.NewTransfer].
func (l *List) Pick(index []int) Blocks {
	return Blocks{choice: plan.Choice{List: l.core(), Index: index}}
}

// Pick32 is [List.Pick] for 32-bit numbers.
func (l *List) Pick32(index []int32) Blocks {
	return Blocks{choice: plan.Choice{List: l.core(), Index32: index}}
}
