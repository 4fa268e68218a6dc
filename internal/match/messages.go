package match

import "slices"

// maxClasses bounds the memory of the index, which has each message once for each class. Searches
// in further classes look at every message.
const maxClasses = 16

// Messages are those that no receive has taken yet. The zero value is empty.
type Messages[T any] struct {
	queue[T]
	classes []class
}

// Add queues a message. One that was queued before gets its old place back.
func (q *Messages[T]) Add(e *Entry[T]) {
	q.add(e)
	for _, c := range q.classes {
		q.file(e, c)
	}
}

// Remove takes a queued message out.
func (q *Messages[T]) Remove(e *Entry[T]) {
	for _, c := range slices.Backward(q.classes) {
		q.unfile(e, c)
	}
	if q.remove(e); q.Empty() {
		q.index, q.classes = nil, nil
	}
}

// Find returns the oldest message that a pattern accepts, or nil.
func (q *Messages[T]) Find(p Pattern) *Entry[T] {
	for k, seen := q.all.Front(), 0; k != nil; k, seen = k.Next(), seen+1 {
		if e := k.Item(); p.Matches(e.Source, e.Tag) {
			return e
		}
		if seen == glance && q.indexBy(p.class()) {
			return q.oldest(p.class().key(p.Source, p.Tag))
		}
	}
	return nil
}

func (q *Messages[T]) indexBy(c class) bool {
	switch {
	case slices.Contains(q.classes, c):
		return true
	case len(q.classes) == maxClasses:
		return false
	case q.index == nil:
		q.index = map[Pattern]sorted[T]{}
	}
	q.classes = append(q.classes, c)
	for e := range q.All {
		q.file(e, c)
	}
	return true
}
