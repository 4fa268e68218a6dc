//go:build linux

package nixl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry"
)

// A Side is some blocks of a list, or all of them.
type Side struct {
	List  *List
	Index []int32
	All   bool
}

// pick copies the index, since a transfer is made anew for each session.
func (s Side) pick(list *ferry.List) ferry.Blocks {
	if s.All {
		return list.All()
	}
	return list.Pick32(slices.Clone(s.Index))
}

// A Transfer is a request that outlives sessions.
type Transfer struct {
	to *remote
	// report is told each change of status, under the lock.
	report func(Status)

	mu      sync.Mutex
	request ferry.Request
	peer    *ferry.Peer
	core    *ferry.Transfer
	// cancel is set while a run is going, and ended closes after it.
	cancel         context.CancelFunc
	ended          chan struct{}
	outcome        error
	posted         time.Time
	postTook, took time.Duration
}

// NewTransfer checks a request, and waits for nothing.
func NewTransfer(op ferry.Op, local, remote Side, notify []byte, report func(Status)) (*Transfer, error) {
	a := local.List.of.agent
	if !local.List.initiator || remote.List.initiator || remote.List.of.agent != a {
		return nil, refuse(InvalidParam, "the local list must be prepared for NIXL_INIT_AGENT, and the remote one for a name, by the same agent")
	}
	a.mu.Lock()
	localList, localErr := local.List.current()
	remoteList, remoteErr := remote.List.current()
	a.mu.Unlock()
	if err := cmp.Or(localErr, remoteErr); err != nil {
		return nil, err
	}
	t := &Transfer{to: remote.List.of, report: report, outcome: refuse(NotPosted, "the transfer has not been posted")}
	t.request = ferry.Request{Op: op, Local: local.pick(localList), Remote: remote.pick(remoteList), Notify: bytes.Clone(notify)}
	// Without a session any peer will do to check the request.
	err := t.bind(cmp.Or(t.to.session(), a.core.Self()))
	if errors.Is(err, ferry.ErrPeerLost) {
		err = t.bind(a.core.Self())
	}
	return t, badRequest(err)
}

func (t *Transfer) bind(peer *ferry.Peer) error {
	if peer == t.peer {
		return nil
	}
	core, err := peer.NewTransfer(t.request)
	if err == nil {
		t.peer, t.core = peer, core
	}
	return err
}

// Post starts a run, and says whether it has ended already. A notification replaces the earlier one.
func (t *Transfer) Post(notify []byte) (ended bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cancel != nil {
		return true, refuse(RepostActive, "the transfer is still running")
	}
	if len(notify) > 0 {
		t.request.Notify = bytes.Clone(notify)
		t.core.SetNotify(notify)
	}
	t.posted = time.Now()
	defer func() { t.postTook = time.Since(t.posted) }()
	if err := t.to.forgotten(); err != nil {
		return true, t.end(err)
	}
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(t.to.ctx)
	peer := t.to.session()
	if peer != nil {
		if err := t.start(ctx, peer); err != nil {
			return true, t.end(err)
		}
		if ended, err := t.core.Poll(); ended {
			return true, t.end(err)
		}
	}
	t.ended = make(chan struct{})
	t.report(InProgress)
	go t.follow(ctx, peer != nil, t.ended)
	return false, nil
}

func (t *Transfer) start(ctx context.Context, peer *ferry.Peer) error {
	if err := t.bind(peer); err != nil {
		return err
	}
	return t.core.Post(ctx)
}

func (t *Transfer) follow(ctx context.Context, started bool, ended chan struct{}) {
	var err error
	if !started {
		var peer *ferry.Peer
		if peer, err = t.to.dial(ctx); err == nil {
			t.mu.Lock()
			err = t.start(ctx, peer)
			t.mu.Unlock()
		}
	}
	if err == nil {
		err = t.core.Wait()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.end(err)
	close(ended)
}

func (t *Transfer) end(err error) error {
	if t.cancel != nil {
		t.cancel()
	}
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(t.to.forgotten(), err)
	}
	t.cancel, t.outcome, t.took = nil, err, time.Since(t.posted)
	t.report(StatusOf(err))
	return err
}

// Outcome returns the error of the latest run that has ended.
func (t *Transfer) Outcome() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcome
}

// Close cancels a run, and returns once its memory and its status are no longer touched.
func (t *Transfer) Close() error {
	t.mu.Lock()
	cancel, ended := t.cancel, t.ended
	t.report = func(Status) {}
	t.mu.Unlock()
	if cancel != nil {
		cancel()
		<-ended
	}
	return nil
}

// A Report describes a transfer. Times are in microseconds.
type Report struct {
	// Age counts from the latest Post until now.
	Age, PostTook, Took int64
	Bytes               int64
	Estimate, Margin    int64
	Route               string
	Rejected            map[string]string
}

// Report describes the latest run, and estimates the next.
func (t *Transfer) Report() (Report, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peer == t.to.agent.core.Self() && t.to != t.to.agent.self && t.cancel == nil { // it has only been checked
		ctx, cancel := t.to.agent.patience(t.to.ctx)
		defer cancel()
		peer, err := t.to.dial(ctx)
		if err == nil {
			err = t.bind(peer)
		}
		if err != nil {
			return Report{}, err
		}
	}
	stats, estimate := t.core.Stats(), t.core.Estimate()
	r := Report{
		Age: time.Since(t.posted).Microseconds(), PostTook: t.postTook.Microseconds(), Took: max(t.took, t.postTook).Microseconds(), Bytes: stats.Total,
		Estimate: max(1, estimate.Duration.Microseconds()), Margin: estimate.Margin.Microseconds(), Route: stats.Route, Rejected: map[string]string{},
	}
	for _, rejected := range stats.Rejected {
		r.Rejected[rejected.Route] = rejected.Reason
	}
	return r, nil
}
