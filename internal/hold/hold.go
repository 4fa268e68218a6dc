// Package hold tracks who is using something that can be taken away: a region, a grant, a session.
// Taking and releasing a hold allocates nothing.
package hold

import (
	"iter"
	"sync"

	"github.com/ferry/ferry/internal/chain"
)

// A User is told when what it holds is revoked.
type User interface {
	// Revoked runs under the set's lock, so the hold is still the user's. It must not block or
	// touch the set. It returns true to release the hold at once, and otherwise releases it later.
	Revoked(h *Hold, cause error) (release bool)
}

// A Hold is one user's claim on a Set. It is reusable once released.
type Hold struct {
	// Tag is the user's, to tell its holds apart.
	Tag   int
	user  User
	set   *Set
	place chain.Link[Hold]
}

// A Set is the holds on one thing. Its zero value is ready.
type Set struct {
	mu      sync.Mutex
	holds   chain.List[Hold]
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
	h.user, h.set = user, s
	s.holds.Append(&h.place, h)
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
		s.holds.Remove(&h.place)
		s.unlockAndSettle()
	}
}

// ReleaseAfter is Release for a hold that is held. It first runs brief work under the set's lock.
func (h *Hold) ReleaseAfter(work func()) {
	s := h.set
	s.mu.Lock()
	work()
	s.holds.Remove(&h.place)
	s.unlockAndSettle()
}

// Users yields those who hold a set.
type Users = iter.Seq[User]

// Inspect runs work under the set's lock, revoked or not.
func (s *Set) Inspect(work func(Users)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work(func(yield func(User) bool) {
		s.holds.Backward(func(h *Hold) bool { return yield(h.user) })
	})
}

// Revoke refuses new holds and tells the users. drained runs once the last hold is gone, perhaps
// before Revoke returns. Only the first call does anything.
func (s *Set) Revoke(cause error, drained func()) {
	s.mu.Lock()
	if s.cause == nil {
		s.cause, s.drained = cause, drained
		for h := range s.holds.Backward {
			if h.user.Revoked(h, cause) {
				s.holds.Remove(&h.place)
			}
		}
	}
	s.unlockAndSettle()
}

func (s *Set) unlockAndSettle() {
	var drained func()
	if s.holds.Empty() {
		drained, s.drained = s.drained, nil
	}
	s.mu.Unlock()
	if drained != nil {
		drained()
	}
}
