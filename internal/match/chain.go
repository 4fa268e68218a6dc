package match

import "github.com/ferry/ferry/internal/chain"

// sorted is a list of entries by order. near is close to where the last entry returned, as the next likely will.
type sorted[T any] struct {
	chain.List[Entry[T]]
	near *chain.Link[Entry[T]]
}

// successor returns the link before which a returning entry belongs, which is older than the last.
func (s *sorted[T]) successor(order uint64) *chain.Link[Entry[T]] {
	k := s.near
	if k == nil || order < s.First().order {
		k = s.Front()
	}
	for k.Prev() != nil && k.Prev().Item().order > order {
		k = k.Prev()
	}
	for k.Item().order < order {
		k = k.Next()
	}
	return k
}

func (s *sorted[T]) insert(k *chain.Link[Entry[T]], e *Entry[T]) {
	prev := s.Back()
	if prev != nil && prev.Item().order > e.order {
		prev, s.near = s.successor(e.order).Prev(), k
	}
	s.InsertAfter(prev, k, e)
}

func (s *sorted[T]) remove(k *chain.Link[Entry[T]]) {
	if s.near == k {
		s.near = k.Next()
	}
	s.Remove(k)
}
