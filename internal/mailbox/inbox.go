// Package mailbox queues notifications. Each sender has a window of credit, so an inbox that isn't
// read slows its senders, stays bounded, and drops nothing.
package mailbox

import (
	"context"
	"sync"

	"github.com/ferry/ferry/internal/fault"
)

// The limits.
const (
	MaxMessage = 1 << 20
	// Window is the most that one sender's unread messages cost.
	Window   = 4 << 20
	overhead = 64
)

// Cost is the credit that a message takes.
func Cost(message []byte) int64 { return int64(len(message)) + overhead }

// Check refuses a message that is too long.
func Check(message []byte) error {
	if len(message) > MaxMessage {
		return fault.New(fault.ErrLimit, "a notification of %d bytes, and the most is %d", len(message), MaxMessage)
	}
	return nil
}

// Inbox is a queue with any number of writers and readers.
type Inbox[T any] struct {
	mu     sync.Mutex
	items  []T
	closed error
	// ready has a token whenever a reader may find something. A reader that does passes it on.
	ready chan struct{}
}

// NewInbox returns an empty inbox.
func NewInbox[T any]() *Inbox[T] { return &Inbox[T]{ready: make(chan struct{}, 1)} }

func (in *Inbox[T]) signal() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// Put adds an item.
func (in *Inbox[T]) Put(item T) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
	in.signal()
}

// Len returns the number of items.
func (in *Inbox[T]) Len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.items)
}

// Close makes readers get the cause once nothing is left.
func (in *Inbox[T]) Close(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = cause
	in.signal()
}

// Try returns the oldest item, or a bare ErrWouldBlock.
func (in *Inbox[T]) Try() (item T, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case len(in.items) > 0:
		item, in.items[0] = in.items[0], item
		in.items = in.items[1:]
	case in.closed != nil:
		err = in.closed
	default:
		return item, fault.ErrWouldBlock
	}
	if len(in.items) > 0 || in.closed != nil {
		in.signal()
	}
	return item, err
}

// Next waits for an item.
func (in *Inbox[T]) Next(ctx context.Context) (T, error) {
	for {
		item, err := in.Try()
		if err != fault.ErrWouldBlock { //nolint:errorlint // Try returns it bare
			return item, err
		}
		select {
		case <-in.ready:
		case <-ctx.Done():
			return item, ctx.Err()
		}
	}
}
