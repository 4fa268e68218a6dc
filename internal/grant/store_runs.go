package grant

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/stage"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/wire"
)

// The chunks of all the runs that an initiator's budget allows fit on one lane, so a stalled store
// holds up no other.
const _ uint = lane.MaxStaged - stage.Shares*stage.SlotsPerShare

var errRunEnded = fault.New(fault.ErrStale, "the run has ended")

// A Witness is told how a peer's runs on stores go.
type Witness interface {
	// Staged tells of a run that has been committed.
	Staged(op wire.Op, bytes int64, took time.Duration)
	// Failed tells of a run's failure, once.
	Failed(op wire.Op, err error)
}

// StoreRuns are a peer's runs on this agent's stores.
type StoreRuns struct {
	exports *Exports
	witness Witness
	workers sync.WaitGroup

	mu   sync.Mutex
	runs map[uint64]*storeRun
}

// NewStoreRuns returns an empty table.
func NewStoreRuns(exports *Exports, witness Witness) *StoreRuns {
	return &StoreRuns{exports: exports, witness: witness, runs: map[uint64]*storeRun{}}
}

// Open answers an OpenRun call. Only the session's reader calls it.
func (s *StoreRuns) Open(call session.Call, o wire.Opening) error {
	if o.Op != wire.Read && o.Op != wire.Write {
		return wire.Malformed("a run of %v", o.Op)
	}
	link := s.exports.session
	regions, err := s.check(o)
	if err != nil || o.Run == 0 {
		link.Reply(call, err, nil)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	run := s.runs[o.Run]
	if run == nil {
		if len(s.runs) >= stage.Shares {
			return wire.Malformed("more than %d runs on stores", stage.Shares)
		}
		run = newStoreRun(link.Context(), o.Op, s.witness)
		s.runs[o.Run] = run
	}
	if run.op != o.Op {
		return wire.Malformed("a run changes its direction")
	}
	s.workers.Go(func() { link.Reply(call, run.open(regions, o), nil) })
	return nil
}

func (s *StoreRuns) check(o wire.Opening) ([]*region.Region, error) {
	s.exports.mu.RLock()
	defer s.exports.mu.RUnlock()
	regions := make([]*region.Region, len(o.Uses))
	for i, use := range o.Uses {
		x, err := s.exports.find(use.Handle, o.Op)
		if err == nil && (use.Bytes < 0 || use.End < 0 || use.End > x.region.Key().Size) {
			err = fault.New(fault.ErrOutOfRange, "offset %d lies outside the region", use.End)
		}
		if err != nil {
			return nil, wire.Blame(use.Handle, fault.Anywhere, err)
		}
		regions[i] = x.region
	}
	return regions, nil
}

func (s *StoreRuns) find(id uint64) *storeRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id]
}

// Stage implements lane.Owner.
func (s *StoreRuns) Stage(id uint64, op wire.Op, handles []wire.Handle, extents []wire.Extent, buffer []byte) error {
	run := s.find(id)
	if run == nil || run.op != op {
		return errRunEnded
	}
	run.bytes.Add(int64(len(buffer)))
	return run.move(handles, extents, buffer)
}

// End answers an EndRun call. An abort may follow a commit, and then stops it if it still can.
func (s *StoreRuns) End(call session.Call, id uint64, commit bool) {
	run := s.find(id)
	if run != nil && !commit {
		run.cancel(context.Canceled)
	}
	s.workers.Go(func() {
		err := errRunEnded
		if run != nil {
			err = run.end()
			s.mu.Lock()
			delete(s.runs, id)
			s.mu.Unlock()
		}
		s.exports.session.Reply(call, err, nil)
	})
}

// Close aborts what is left, and waits. The session has ended, and so have the runs' contexts.
func (s *StoreRuns) Close() {
	s.workers.Wait()
	for _, run := range s.runs {
		_ = run.end()
	}
}
