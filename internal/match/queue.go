// Package match pairs messages with receives, each in the order of their coming. A search looks at
// the first few entries, which is all that most programs need, and past those builds a hash index.
// Nothing here locks.
package match

import "github.com/ferry/ferry/internal/chain"

// glance is how many entries a search looks at before it wants an index.
const glance = 8

// An Entry is a place in a queue. A message's has its Source and Tag, and no Mask.
type Entry[T any] struct {
	Pattern
	Value T
	// order is given once, and kept when the entry returns.
	order uint64
	place chain.Link[Entry[T]]
	filed *filing[T]
}

// A filing is an entry's place in one bucket of the index.
type filing[T any] struct {
	place   chain.Link[Entry[T]]
	earlier *filing[T]
}

// Queued says whether the entry is in a queue.
func (e *Entry[T]) Queued() bool { return e.place.Listed() }

// queue is what the two kinds have in common.
type queue[T any] struct {
	all  sorted[T]
	last uint64
	// index is nil until a search needs it, and again once the queue is empty.
	index map[Pattern]sorted[T]
}

// Empty says whether nothing is queued.
func (q *queue[T]) Empty() bool { return q.all.Empty() }

// Len returns the number of entries.
func (q *queue[T]) Len() int { return q.all.Len() }

// All yields the entries, oldest first. The loop may remove the one that it is at.
func (q *queue[T]) All(yield func(*Entry[T]) bool) {
	for k := q.all.Front(); k != nil; {
		e := k.Item()
		if k = k.Next(); !yield(e) {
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
	q.all.insert(&e.place, e)
}

// file adds an entry to the index.
func (q *queue[T]) file(e *Entry[T], c class) {
	e.filed = &filing[T]{earlier: e.filed}
	key := c.key(e.Source, e.Tag)
	bucket := q.index[key]
	bucket.insert(&e.filed.place, e)
	q.index[key] = bucket
}

// unfile undoes the entry's latest file.
func (q *queue[T]) unfile(e *Entry[T], c class) {
	f := e.filed
	e.filed = f.earlier
	key := c.key(e.Source, e.Tag)
	bucket := q.index[key]
	if bucket.remove(&f.place); bucket.Empty() {
		delete(q.index, key)
	} else {
		q.index[key] = bucket
	}
}

func (q *queue[T]) remove(e *Entry[T]) { q.all.remove(&e.place) }

func (q *queue[T]) oldest(key Pattern) *Entry[T] {
	bucket := q.index[key]
	return bucket.First()
}
