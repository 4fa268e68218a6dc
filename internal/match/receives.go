package match

// Receives are those that no message has come for yet. The zero value is empty.
type Receives[T any] struct {
	queue[T]
	// classes counts the receives of each, while there is an index.
	classes map[class]int
}

// Add queues a receive. One that was queued before gets its old place back.
func (q *Receives[T]) Add(e *Entry[T]) {
	if q.add(e); q.index != nil {
		q.enter(e)
	}
}

func (q *Receives[T]) enter(e *Entry[T]) {
	q.file(e, e.class())
	q.classes[e.class()]++
}

// Remove takes a queued receive out.
func (q *Receives[T]) Remove(e *Entry[T]) {
	q.remove(q.leave(e))
	if q.index != nil && q.Empty() {
		q.index, q.classes = nil, nil
	}
}

func (q *Receives[T]) leave(e *Entry[T]) *Entry[T] {
	if c := e.class(); q.index != nil {
		q.unfile(e, c)
		if q.classes[c]--; q.classes[c] == 0 {
			delete(q.classes, c)
		}
	}
	return e
}

// Find returns the oldest receive that accepts a message, or nil.
func (q *Receives[T]) Find(source, tag uint64) *Entry[T] {
	for k, seen := q.all.Front(), 0; k != nil; k, seen = k.Next(), seen+1 {
		if e := k.Item(); e.Matches(source, tag) {
			return e
		}
		if seen == glance {
			return q.lookUp(source, tag)
		}
	}
	return nil
}

func (q *Receives[T]) lookUp(source, tag uint64) (found *Entry[T]) {
	if q.index == nil {
		q.index, q.classes = map[Pattern]sorted[T]{}, map[class]int{}
		for e := range q.All {
			q.enter(e)
		}
	}
	for c := range q.classes {
		if e := q.oldest(c.key(source, tag)); e != nil && (found == nil || e.order < found.order) {
			found = e
		}
	}
	return found
}
