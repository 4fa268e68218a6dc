// Package chain is a doubly linked list whose links lie inside its items, so that it never allocates.
// Nothing here locks.
package chain

// A Link is an item's place in one list at a time.
type Link[T any] struct {
	prev, next *Link[T]
	item       *T
}

// Listed says whether the link is in a list.
func (k *Link[T]) Listed() bool { return k.item != nil }

// Item returns what the link stands for.
func (k *Link[T]) Item() *T { return k.item }

// Next returns nil at the back of the list.
func (k *Link[T]) Next() *Link[T] { return k.next }

// Prev returns nil at the front of the list.
func (k *Link[T]) Prev() *Link[T] { return k.prev }

// A List's zero value is empty.
type List[T any] struct {
	first, last *Link[T]
	size        int
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.size }

// Empty says whether the list has no item.
func (l *List[T]) Empty() bool { return l.first == nil }

// Front returns the first link, or nil.
func (l *List[T]) Front() *Link[T] { return l.first }

// Back returns the last link, or nil.
func (l *List[T]) Back() *Link[T] { return l.last }

// First returns nil if the list is empty.
func (l *List[T]) First() *T {
	if l.first == nil {
		return nil
	}
	return l.first.item
}

// Append adds an item by a link that is not listed.
func (l *List[T]) Append(k *Link[T], item *T) { l.InsertAfter(l.last, k, item) }

// InsertAfter is Append behind prev, or at the front if that is nil.
func (l *List[T]) InsertAfter(prev, k *Link[T], item *T) {
	l.size++
	if k.prev, k.item = prev, item; prev != nil {
		k.next, prev.next = prev.next, k
	} else {
		k.next, l.first = l.first, k
	}
	if k.next != nil {
		k.next.prev = k
	} else {
		l.last = k
	}
}

// Remove does nothing to a link that is not listed.
func (l *List[T]) Remove(k *Link[T]) {
	if !k.Listed() {
		return
	}
	if k.prev != nil {
		k.prev.next = k.next
	} else {
		l.first = k.next
	}
	if k.next != nil {
		k.next.prev = k.prev
	} else {
		l.last = k.prev
	}
	*k = Link[T]{}
	l.size--
}

// Backward yields the items, last first. The loop may remove the one that it is at, or insert behind it.
func (l *List[T]) Backward(yield func(*T) bool) {
	for k := l.last; k != nil; {
		item := k.item
		if k = k.prev; !yield(item) {
			return
		}
	}
}
