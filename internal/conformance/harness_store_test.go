//go:build linux

package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ferry/ferry"
)

// A step is one of a store's methods.
type step string

const (
	atBegin  step = "Begin"
	atMove   step = "Move"
	atCommit step = "Commit"
)

// A behaviour says what a memoryStore does besides holding bytes. It fails, stalls or panics in
// its first run only.
type behaviour struct {
	Tuning                      ferry.Tuning
	FailsAt, StallsAt, PanicsAt step
}

var ordered = behaviour{Tuning: ferry.Tuning{Ordered: true}}

const storeComplaint = "the tape has snapped"

// A history is what a memoryStore has been asked to do.
type history struct {
	Accesses                []ferry.Access
	Commits, Aborts, Stalls int
	MovedBytes, MostBytes   int64
	// ZeroTails counts the written pieces that end in zeros, which no area's pattern does.
	ZeroTails        int
	MostAtOnce       int
	Offsets, Lengths []int64
	LastCommit       time.Time
}

// A memoryStore is a Store that records its use, and every breach of the interface's contract.
type memoryStore struct {
	behaviour
	mu       sync.Mutex
	bytes    []byte
	history  history
	breaches []error
}

func newMemoryStore(bytes []byte, b behaviour) *memoryStore {
	return &memoryStore{behaviour: b, bytes: bytes}
}

func (s *memoryStore) Tuning(ferry.Op) ferry.Tuning { return s.behaviour.Tuning }

func (s *memoryStore) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *memoryStore) breach(format string, args ...any) {
	s.breaches = append(s.breaches, fmt.Errorf(format, args...))
}

func (s *memoryStore) Begin(ctx context.Context, access ferry.Access) (ferry.StoreRun, error) {
	run := &memoryRun{memoryStore: s, access: access}
	s.locked(func() { run.quirks, s.behaviour = s.behaviour, behaviour{Tuning: s.behaviour.Tuning} })
	if err := run.misbehave(ctx, atBegin); err != nil {
		return nil, err
	}
	s.locked(func() { s.history.Accesses = append(s.history.Accesses, access) })
	return run, nil
}

// audit is for a store whose region is closed.
func (s *memoryStore) audit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.history; len(h.Accesses) != h.Commits+h.Aborts {
		s.breach("%d runs began, but %d were committed and %d aborted", len(h.Accesses), h.Commits, h.Aborts)
	}
	return errors.Join(s.breaches...)
}

type memoryRun struct {
	*memoryStore
	access ferry.Access
	quirks behaviour
	moving int
	moved  int64
	ended  bool
}

func (r *memoryRun) misbehave(ctx context.Context, at step) error {
	switch at {
	case r.quirks.FailsAt:
		return fmt.Errorf("%s: %w", storeComplaint, ferry.ErrLimit)
	case r.quirks.PanicsAt:
		panic(storeComplaint)
	case r.quirks.StallsAt:
		r.locked(func() { r.history.Stalls++ })
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

func (r *memoryRun) Move(ctx context.Context, pieces []ferry.Piece) error {
	r.locked(func() {
		if r.ended {
			r.breach("Move after the run's end")
		}
		r.moving++
		r.history.MostAtOnce = max(r.history.MostAtOnce, r.moving)
	})
	defer r.locked(func() { r.moving-- })
	if err := r.misbehave(ctx, atMove); err != nil {
		return err
	}
	if r.quirks.Tuning.Ordered {
		time.Sleep(time.Millisecond) // lets a wrongly concurrent call overtake this one
	}
	r.locked(func() {
		before := r.moved
		for _, piece := range pieces {
			r.move(piece)
		}
		r.history.MostBytes = max(r.history.MostBytes, r.moved-before)
	})
	return nil
}

func (r *memoryRun) move(piece ferry.Piece) {
	length := int64(len(piece.Data))
	switch {
	case piece.Offset < 0 || piece.Offset+length > r.access.End:
		r.breach("%d bytes at offset %d lie past the announced end, %d", length, piece.Offset, r.access.End)
	case r.access.Op == ferry.Read:
		copy(piece.Data, r.bytes[piece.Offset:])
	default:
		copy(r.bytes[piece.Offset:], piece.Data)
		if bytes.HasSuffix(piece.Data, make([]byte, 16)) {
			r.history.ZeroTails++
		}
	}
	r.moved += length
	r.history.MovedBytes += length
	r.history.Offsets = append(r.history.Offsets, piece.Offset)
	r.history.Lengths = append(r.history.Lengths, length)
}

func (r *memoryRun) Commit(ctx context.Context) error {
	r.locked(func() {
		r.end(&r.history.Commits)
		r.history.LastCommit = time.Now()
		if r.moved != r.access.Bytes {
			r.breach("Commit after %d bytes, of %d announced", r.moved, r.access.Bytes)
		}
	})
	return r.misbehave(ctx, atCommit)
}

func (r *memoryRun) Abort() { r.locked(func() { r.end(&r.history.Aborts) }) }

func (r *memoryRun) end(count *int) {
	if r.ended || r.moving > 0 {
		r.breach("a run ends twice (%t), or during %d calls of Move", r.ended, r.moving)
	}
	r.ended = true
	*count++
}

var storeHistory = define(func(n *node, number int) (h history, _ error) {
	store := n.backings[number].store
	store.locked(func() { h = store.history })
	return h, nil
})

// awaitHistory returns the history of the area's store once that satisfies ok.
func (a *area) awaitHistory(what string, ok func(history) bool) history {
	a.owner.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		h := storeHistory.on(a.owner, a.Number)
		if ok(h) {
			return h
		}
		if time.Now().After(deadline) {
			a.owner.t.Fatalf("the store has %d runs, %d commits and %d aborts, and has not %s", len(h.Accesses), h.Commits, h.Aborts, what)
		}
	}
}

// settled returns the store's history once every run that began has ended.
func (a *area) settled() history {
	a.owner.t.Helper()
	return a.awaitHistory("ended them all", func(h history) bool { return len(h.Accesses) == h.Commits+h.Aborts })
}
