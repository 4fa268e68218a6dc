// Package match pairs messages with receives, each in the order of their coming. A search looks at
// the first few entries, which is all that most programs need, and past those builds a hash index.
// Nothing here locks.
package match

// glance is how many entries a search looks at before it wants an index.
const glance = 8

// An Entry is a place in a queue. A message's has its Source and Tag, and no Mask.
type Entry[T any] struct {
	Pattern
	Value T
	// order is given once, and kept when the entry returns.
	order uint64
	place node[T]
}

// Queued says whether the entry is in a queue.
func (e *Entry[T]) Queued() bool { return e.place.entry != nil }

// queue is what the two kinds have in common.
type queue[T any] struct {
	all  chain[T]
	last uint64
	size int
	// index is nil until a search needs it, and again once the queue is empty.
	index map[Pattern]chain[T]
}

// Empty says whether nothing is queued.
func (q *queue[T]) Empty() bool { return q.all.first == nil }

// Len returns the number of entries.
func (q *queue[T]) Len() int { return q.size }

// All yields the entries, oldest first. The loop may remove the one that it is at.
func (q *queue[T]) All(yield func(*Entry[T]) bool) {
	for n := q.all.first; n != nil; {
		e := n.entry
		if n = n.next; !yield(e) {
			return
		}
	}
}

// Number gives an entry its place in the order, if it has none, without queueing it.
func (q *queue[T]) Number(e *Entry[T]) {
	if e.order == 0 {
		q.last++
		e.order = q.last
	}
}

func (q *queue[T]) add(e *Entry[T]) {
	q.Number(e)
	e.place.entry = e
	q.all.insert(&e.place)
	q.size++
}

// file adds an entry to the index, in front of its other nodes.
func (q *queue[T]) file(e *Entry[T], c class) {
	n := &node[T]{entry: e, sibling: e.place.sibling}
	e.place.sibling = n
	key := c.key(e.Source, e.Tag)
	bucket := q.index[key]
	bucket.insert(n)
	q.index[key] = bucket
}

// unfile undoes the entry's latest file.
func (q *queue[T]) unfile(e *Entry[T], c class) {
	n := e.place.sibling
	e.place.sibling = n.sibling
	key := c.key(e.Source, e.Tag)
	bucket := q.index[key]
	if bucket.remove(n); bucket.first == nil {
		delete(q.index, key)
	} else {
		q.index[key] = bucket
	}
}

func (q *queue[T]) remove(e *Entry[T]) {
	q.all.remove(&e.place)
	e.place = node[T]{}
	q.size--
}

func (q *queue[T]) oldest(key Pattern) *Entry[T] {
	if n := q.index[key].first; n != nil {
		return n.entry
	}
	return nil
}
