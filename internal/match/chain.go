package match

// node puts an entry in a chain. sibling leads to the entry's nodes in the index.
type node[T any] struct {
	prev, next, sibling *node[T]
	entry               *Entry[T]
}

// chain is sorted by order. near is close to where the last entry returned, as the next likely will.
type chain[T any] struct{ first, last, near *node[T] }

// successor returns the node before which a returning entry belongs, which is older than the last.
func (c *chain[T]) successor(order uint64) *node[T] {
	n := c.near
	if n == nil || order < c.first.entry.order {
		n = c.first
	}
	for n.prev != nil && n.prev.entry.order > order {
		n = n.prev
	}
	for n.entry.order < order {
		n = n.next
	}
	return n
}

func (c *chain[T]) insert(n *node[T]) {
	n.prev, n.next = c.last, nil
	if c.last != nil && c.last.entry.order > n.entry.order {
		n.next = c.successor(n.entry.order)
		n.prev, c.near = n.next.prev, n
	}
	if n.prev != nil {
		n.prev.next = n
	} else {
		c.first = n
	}
	if n.next != nil {
		n.next.prev = n
	} else {
		c.last = n
	}
}

func (c *chain[T]) remove(n *node[T]) {
	if c.near == n {
		c.near = n.next
	}
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		c.first = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		c.last = n.prev
	}
}
