package ferry

import (
	"context"
	"time"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/wire"
)

// Op is a transfer's direction.
type Op uint8

// The two directions.
const (
	// Read moves bytes from the remote blocks to the local ones.
	Read Op = iota + 1
	// Write moves bytes from the local blocks to the remote ones.
	Write
)

// String returns "read" or "write".
func (op Op) String() string { return wire.Op(op).String() }

// A Request describes a transfer. Blocks pair up in order, so their counts and lengths must match.
// Destinations that overlap each other or a source end up undefined.
type Request struct {
	_ struct{}

	// Op is [Read] or [Write].
	Op Op
	// Local are blocks of this agent's regions, and Remote of the peer's.
	Local, Remote Blocks
	// Notify is handed to the peer once all the data is applied. Empty means none.
	Notify []byte
	// Routes demands routes by name, as in [Config.Transports], or forbids those after a "^": {"tcp"}, or
	// {"shm", "^shm/cma"}. Empty allows all. If none of them leads to a region, NewTransfer or the run fails
	// with [ErrUnreachable].
	Routes []string
}

// A Transfer is a checked request that can be run any number of times, one run at a time. It needs
// no release.
type Transfer struct {
	_    struct{}
	_    [0]func() // not comparable, so that it can gain a slice
	core *engine.Transfer
	peer *Peer
	op   Op
}

// NewTransfer checks the request, and copies its indices and its message. It does not wait for the
// peer: a remote key that is stale fails the run, before any byte has moved.
func (p *Peer) NewTransfer(req Request) (*Transfer, error) {
	core, err := p.core.NewTransfer(wire.Op(req.Op), req.Local.choice, req.Remote.choice, req.Notify, req.Routes)
	if err != nil {
		return nil, p.wrap(req.Op.String(), err)
	}
	return &Transfer{core: core, peer: p, op: req.Op}, nil
}

// Post starts a run, which ctx bounds. It never waits for the peer, and may finish a small run
// itself. If it returns an error, nothing started; that is [ErrBusy] while a run is going.
func (t *Transfer) Post(ctx context.Context) error { return t.wrap(t.core.Post(ctx)) }

// Wait returns when the latest run has ended, after which ferry no longer touches its local
// memory. Before any run it returns [ErrInvalid].
func (t *Transfer) Wait() error { return t.wrap(t.core.Wait()) }

// Poll says whether the latest run has ended, and if so what [Transfer.Wait] would return.
func (t *Transfer) Poll() (ended bool, err error) {
	ended, err = t.core.Poll()
	return ended, t.wrap(err)
}

// Done is closed when the latest run has ended.
func (t *Transfer) Done() <-chan struct{} { return t.core.Done() }

// SetNotify copies msg as the notification of runs from the next [Transfer.Post] on.
func (t *Transfer) SetNotify(msg []byte) { t.core.SetNotify(msg) }

// A Rejection says why a transfer does not take a route.
type Rejection struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Route is named as in [Stats]. Reason is for people, and its wording may change.
	Route, Reason string
}

// An Estimate predicts one run on an otherwise idle machine, by the model behind [Peer.Costs].
type Estimate struct {
	_ struct{}

	// Duration, give or take Margin, is how long the run should take. Margin follows the spread of earlier runs.
	Duration, Margin time.Duration
	// Route is as in [Stats].
	Route string
	// Rejected is as in [Stats].
	Rejected []Rejection
}

// Estimate predicts the next run without asking the peer. Until [Peer.Prepare] or a run has tried
// the routes, it assumes that they work, and that a symmetric region is from [Agent.Alloc].
func (t *Transfer) Estimate() Estimate {
	choice := t.core.Estimate()
	return Estimate{
		Duration: choice.Duration, Margin: choice.Margin, Route: choice.Route,
		Rejected: rejections(choice.Rejected),
	}
}

// Stats describe the latest run.
type Stats struct {
	_ struct{}

	// Bytes of the Total have been applied.
	Bytes, Total int64
	// Elapsed counts from Post to now, or to the run's end.
	Elapsed time.Duration
	// Route is "self", "shm/map", "shm/cma", "shm/ring", "tcp", "rdma" or "cuda/ipc", or several joined by "+".
	// Until the run has chosen, it is the estimated one.
	Route string
	// Rejected gives the reason against each route that some or all of the blocks don't take. Under
	// "rdma/zero-copy" it says why RDMA packs them, under "rdma/all-rails" why it leaves a rail out, under
	// "cuda/direct" why a copy within the agent passes through buffers, and under "cuda/kernel" why a GPU
	// copies without ferry's kernel.
	Rejected []Rejection
}

// Stats describes the latest run, also while it is going.
func (t *Transfer) Stats() Stats {
	s := t.core.Stats()
	return Stats{
		Bytes: s.Bytes, Total: s.Total, Elapsed: s.Elapsed, Route: s.Route,
		Rejected: rejections(s.Rejected),
	}
}

func rejections(from []route.Rejection) []Rejection {
	out := make([]Rejection, len(from))
	for i, r := range from {
		out[i] = Rejection{Route: r.Route.String(), Reason: r.Reason}
	}
	return out
}
