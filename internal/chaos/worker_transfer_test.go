//go:build linux

package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferry/ferry"
)

// A Job is one transfer between a local area and a peer's.
type Job struct {
	// ID is also its note's.
	ID     int
	Op     ferry.Op
	Ticket string
	Local  Lease
	Remote []Lease
	Layout
	// NoteLen is -1 for no notification.
	NoteLen int
	Cancel  time.Duration
	// Again posts a cancelled transfer once more.
	Again bool
}

type Moved struct {
	Outcome
	Succeeded bool
	Route     string
}

func (j *Job) request(s *session) ferry.Request {
	local, remote := j.lists(j.Local, j.Remote)
	request := ferry.Request{Op: j.Op, Local: local, Remote: remote}
	if j.NoteLen >= 0 {
		request.Notify = s.compose(Note{j.ID, j.NoteLen})
	}
	return request
}

func (j *Job) localPieces() (pieces []Piece) {
	for _, b := range j.Blocks {
		pieces = append(pieces, Piece{Job: j.ID, Offset: b.Local, Len: b.Len, Pattern: j.Remote[b.Area].Pattern.at(b.Remote)})
	}
	return pieces
}

// remotePieces hold the local area's pattern: after a WRITE, and after a READ's notification too.
func (j *Job) remotePieces(area int) (pieces []Piece) {
	for _, b := range j.Blocks {
		if b.Area == area {
			pieces = append(pieces, Piece{Job: j.ID, Offset: b.Remote, Len: b.Len, Pattern: j.Local.Pattern.at(b.Local)})
		}
	}
	return pieces
}

// Move runs a job, and inspects the local area the moment that it has ended.
func (w *Worker) Move(j Job, m *Moved) error {
	s := w.connect(j.Ticket, &m.Outcome)
	if s == nil {
		return nil
	}
	local := w.stock.area(j.Local.ID)
	t, err := s.NewTransfer(j.request(s))
	if m.failed("new transfer", err) {
		return nil
	}
	run := func(ctx context.Context) error {
		if err := t.Post(ctx); err != nil {
			return err
		}
		return t.Wait()
	}
	err = w.cancellable(context.Background(), j.Cancel, run)
	if m.failed(j.Op.String(), err) && j.Again && errors.Is(err, errCancelled) {
		err = run(context.Background())
		m.failed(j.Op.String(), err)
	}
	if m.Succeeded = err == nil; m.Succeeded && j.NoteLen >= 0 {
		s.lastNote.Store(int64(j.ID))
	}
	local.inspect()
	stats := t.Stats()
	if m.Route = stats.Route; m.Succeeded && stats.Bytes != j.bytes() {
		violated("job %d succeeded with %d of %d bytes counted", j.ID, stats.Bytes, j.bytes())
	}
	if j.Op == ferry.Write && len(m.Failures) > 0 {
		w.settle(s, &m.Outcome)
	}
	return nil
}

// Expect readies the owner for a job. A WRITE's notification must find the data there. A READ's makes the
// owner overwrite the source, which the initiator sees if it did not have the data yet.
func (w *Worker) Expect(j Job, _ *None) error {
	var checks []func()
	for i, lease := range j.Remote {
		a, pieces := w.stock.area(lease.ID), j.remotePieces(i)
		if j.Op == ferry.Write {
			a.allow(pieces...)
		}
		checks = append(checks, func() { a.notified(j.ID, j.Op, lease.Pattern, pieces) })
	}
	if j.NoteLen >= 0 {
		w.inbox.onArrival.Store(j.ID, func() {
			for _, check := range checks {
				check()
			}
		})
	}
	return nil
}

func (a *area) notified(job int, op ferry.Op, leased pattern, pieces []Piece) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unmapped || a.findings != nil || a.patternAt(0) != leased { // then the inspection tells
		return
	}
	if op == ferry.Read {
		for i := range pieces {
			pieces[i].Pattern = pieces[i].Pattern.at(1)
			pieces[i].Pattern.fill(a.bytes(pieces[i].Offset, pieces[i].Len))
			a.upload(pieces[i].Offset, pieces[i].Len)
		}
		a.pieces = append(a.pieces, pieces...)
		return
	}
	a.download()
	for _, p := range slices.Backward(pieces) {
		if lack := a.lacks(p); lack != "" {
			violated("notification %d came before its data: %s", job, lack)
			return
		}
	}
}
