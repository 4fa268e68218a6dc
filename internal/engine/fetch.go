package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/message"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/wire"
)

// aloneUpTo is how much the receiver copies by itself, since waking the copy threads would take longer.
const aloneUpTo = 2 << 20

// fetch reads a large message from its sender, as a READ of one block.
type fetch struct {
	peer   *Peer
	ticket uint64
	loan   wire.Loan
	job    transport.Job
	trail  transport.Trail
	stop   context.CancelFunc
	// target gathers the reasons against the one-sided routes.
	target               route.Target
	peerHold, importHold hold.Hold
}

// Revoked implements hold.User.
func (f *fetch) Revoked(*hold.Hold, error) bool {
	f.stop()
	return false
}

// Fetch implements message.Services.
func (s services) Fetch(ctx context.Context, ticket uint64, loan wire.Loan, buf []byte) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f := &fetch{peer: s.Peer, ticket: ticket, loan: loan, stop: stop, target: s.targetOf(loan)}
	if err := s.runs.Acquire(&f.peerHold, f); err != nil {
		return err
	}
	defer f.peerHold.Release()
	defer f.importHold.Release()
	bulk := len(buf) >= bulkFrom
	f.job.Work = transport.Work{
		Context: ctx, Op: wire.Read, Plan: plan.OneBlock(int64(len(buf))), Local: [][]byte{buf}, Spread: bulk, Bulk: bulk,
	}
	taken, err := f.run(ctx)
	if taken != route.Self && loan.Stamp != 0 && !s.loanStands(ticket, loan.Stamp) {
		return message.ErrWithdrawn
	}
	if err == nil {
		s.fetches.count(taken, f.target, len(buf))
	}
	return err
}

// OneSided implements message.Services.
func (s services) OneSided(loan wire.Loan) bool {
	if s.remote == nil {
		return true
	}
	mapped := s.maps && loan.Region != (wire.Key{})
	return loan.Stamp != 0 && (mapped || s.routes.Allows(route.CMA) && s.remote.imports.MayUseCMA())
}

// Pulled implements message.Services.
func (s services) Pulled(loan wire.Loan, size int) {
	target := s.targetOf(loan)
	if s.maps && target.WhyNoMap == "" { // so Fetch has failed
		target.WhyNoMap = "the region could not be mapped"
		if imports, _ := s.remote.imports.Known([]wire.Key{loan.Region}); imports[0] != nil {
			target.WhyNoMap = targetOf(loan.Region, imports[0]).WhyNoMap
			target.WhyNoCMA = cmp.Or(target.WhyNoCMA, targetOf(loan.Region, imports[0]).WhyNoCMA)
		}
	}
	s.fetches.count(s.linkRoute(), target, size)
}

// targetOf gives the reasons against the one-sided routes that are known without trying them.
func (p *Peer) targetOf(loan wire.Loan) route.Target {
	target := route.Target{Kind: wire.Shared, Readable: true}
	switch {
	case p.remote == nil:
		return target
	case loan.Stamp == 0:
		target.WhyNoMap = "the sender has too many large messages under way"
		target.WhyNoCMA = target.WhyNoMap
		return target
	case loan.Region == (wire.Key{}):
		target.WhyNoMap = "the message does not lie in a region from Alloc that peers may read"
	}
	target.WhyNoCMA = p.remote.imports.WhyNoCMA()
	return target
}

func (f *fetch) run(ctx context.Context) (route.Route, error) {
	p := f.peer
	if p.remote == nil {
		loan, data, err := p.channel.Lent(f.ticket)
		if err != nil {
			return route.Self, err
		}
		return route.Self, f.copyWith(guarded{loan, transport.Memory{data}})
	}
	if p.routes.Local && f.loan.Stamp != 0 {
		if mover, err := f.mapped(ctx); mover != nil || err != nil {
			if err == nil {
				err = f.copyWith(mover)
			}
			return route.Map, err
		}
		if tried, err := f.across(ctx); tried {
			return route.CMA, err
		}
	}
	f.job.Mover, f.job.ChunkBytes, f.job.Handles = nil, 0, []wire.Handle{wire.Handle(f.ticket)}
	p.await(f.job.Spread)
	defer p.awaited()
	f.job.Trail = &f.trail
	err := p.remote.loanLanes().Carry(&f.job)
	if f.trail.Fell.Load() != nil {
		return route.TCP, err
	}
	return p.routes.ForMessages(), err
}

func (f *fetch) copyWith(mover transport.Mover) error {
	f.job.Mover, f.job.Alone = mover, f.job.Bytes() <= aloneUpTo
	return f.peer.agent.copiers.Carry(&f.job)
}

// mapped returns no Mover if the payload can't be mapped.
func (f *fetch) mapped(ctx context.Context) (transport.Mover, error) {
	if !f.peer.maps || f.loan.Region == (wire.Key{}) {
		return nil, nil
	}
	imported, err := f.peer.remote.imports.ResolveOne(ctx, &f.loan.Region)
	if err == nil {
		err = imported.Holds.Acquire(&f.importHold, f)
	}
	if err != nil {
		return nil, err
	}
	f.target = targetOf(f.loan.Region, imported)
	mapping := imported.Mapping()
	if mapping == nil {
		return nil, nil
	}
	if payload := messageIn(mapping, f.loan.Offset, int(f.job.Bytes())); payload != nil {
		return transport.Memory{payload}, nil
	}
	return nil, wire.Malformed("the message lies outside the region that its sender names")
}

func (f *fetch) across(ctx context.Context) (tried bool, err error) {
	if !f.peer.routes.Allows(route.CMA) {
		return false, nil
	}
	lease, err := f.peer.remote.imports.LeaseAt(ctx, f.loan.Address)
	if err != nil {
		return true, err
	}
	if f.target.WhyNoCMA = lease.WhyNoCMA(); f.target.WhyNoCMA != "" {
		return false, nil
	}
	f.job.ChunkBytes = shm.CMAChunk(f.job.Bytes())
	err = f.copyWith(shm.Unmarked(lease))
	f.target.WhyNoCMA = lease.WhyNoCMA()
	return !errors.Is(err, shm.ErrNoMoreCMA), err
}

// loanStands says that the sender has not taken its buffer back. Unlike a load, the swap keeps the reads
// of the payload before it.
func (p *Peer) loanStands(ticket uint64, stamp uint32) bool {
	stamps := p.remote.linker.stamps
	return int(stamp) < len(stamps) && stamps[stamp].CompareAndSwap(ticket, ticket)
}

// guarded is the Mover for a loan of this agent's.
type guarded struct {
	guard transport.Guard
	transport.Memory
}

func (g guarded) Move(w *transport.Work, b *plan.Batch, scratch *transport.Scratch) error {
	if err := g.guard.Enter(); err != nil {
		return err
	}
	defer g.guard.Leave()
	return g.Memory.Move(w, b, scratch)
}
