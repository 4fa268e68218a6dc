// Package hold tracks who is using something that can be taken away: a region, a grant, a session.
// Taking and releasing a hold allocates nothing.
package hold

import "sync"

// A User is told when what it holds is revoked.
type User interface {
	// Revoked runs under the set's lock, so the hold is still the user's. It must not block or
	// touch the set. It returns true to release the hold at once, and otherwise releases it later.
	Revoked(h *Hold, cause error) (release bool)
}

// A Hold is one user's claim on a Set. It is reusable once released.
type Hold struct {
	// Tag is the user's, to tell its holds apart.
	Tag        int
	user       User
	set        *Set
	prev, next *Hold
	linked     bool
}

// A Set is the holds on one thing. Its zero value is ready.
type Set struct {
	mu      sync.Mutex
	head    *Hold
	cause   error
	drained func()
}

// Acquire takes a hold, or returns the cause for which the set was revoked.
func (s *Set) Acquire(h *Hold, user User) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		return s.cause
	}
	h.user, h.set, h.prev, h.next, h.linked = user, s, nil, s.head, true
	if s.head != nil {
		s.head.prev = h
	}
	s.head = h
	return nil
}

// During runs brief work as if under a hold, or returns the cause for which the set was revoked.
func (s *Set) During(work func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause == nil {
		work()
	}
	return s.cause
}

// Release gives the hold back, if it is held.
func (h *Hold) Release() {
	if s := h.set; s != nil {
		s.mu.Lock()
		s.unlink(h)
		s.unlockAndSettle()
	}
}

// Revoke refuses new holds and tells the users. drained runs once the last hold is gone, perhaps
// before Revoke returns. Only the first call does anything.
func (s *Set) Revoke(cause error, drained func()) {
	s.mu.Lock()
	if s.cause == nil {
		s.cause, s.drained = cause, drained
		for h := s.head; h != nil; {
			next := h.next
			if h.user.Revoked(h, cause) {
				s.unlink(h)
			}
			h = next
		}
	}
	s.unlockAndSettle()
}

func (s *Set) unlink(h *Hold) {
	if !h.linked {
		return
	}
	if h.prev != nil {
		h.prev.next = h.next
	} else {
		s.head = h.next
	}
	if h.next != nil {
		h.next.prev = h.prev
	}
	h.prev, h.next, h.linked = nil, nil, false
}

func (s *Set) unlockAndSettle() {
	var drained func()
	if s.head == nil {
		drained, s.drained = s.drained, nil
	}
	s.mu.Unlock()
	if drained != nil {
		drained()
	}
}
