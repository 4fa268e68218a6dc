package mailbox

import (
	"container/list"
	"context"
	"sync"
)

// Credit is a sender's room in a peer's inbox. Waiters are served in order, so that small messages
// don't starve a large one. Its zero value has the whole Window.
type Credit struct {
	mu      sync.Mutex
	used    int64
	waiters list.List
}

type waiter struct {
	cost    int64
	granted chan struct{}
}

// TryTake takes room if there is some now.
func (c *Credit) TryTake(cost int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ok := c.waiters.Len() == 0 && c.used+cost <= Window
	if ok {
		c.used += cost
	}
	return ok
}

// Take waits for room, and returns false if ctx ends or ended closes first.
func (c *Credit) Take(ctx context.Context, ended <-chan struct{}, cost int64) bool {
	w := waiter{cost, make(chan struct{})}
	c.mu.Lock()
	place := c.waiters.PushBack(w)
	c.grant()
	c.mu.Unlock()
	select {
	case <-w.granted:
		return true
	case <-ctx.Done():
	case <-ended:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-w.granted:
		c.used -= cost
	default:
		c.waiters.Remove(place)
	}
	c.grant()
	return false
}

// Give returns room.
func (c *Credit) Give(cost int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used = max(0, c.used-max(0, cost))
	c.grant()
}

func (c *Credit) grant() {
	for first := c.waiters.Front(); first != nil; first = c.waiters.Front() {
		w := first.Value.(waiter)
		if c.used+w.cost > Window {
			return
		}
		c.used += w.cost
		c.waiters.Remove(first)
		close(w.granted)
	}
}
