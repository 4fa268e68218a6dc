package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/printable"
	"github.com/ferry/ferry/internal/wire"
)

const withdrawTimeout = 2 * time.Second

var errWithdrawn = fault.New(ferry.ErrClosed, "the name was withdrawn")

// A Publication keeps an agent's entry in the directory, and puts it back whenever etcd has lost it.
// It ends when it, its agent or its directory is closed, or another live agent has the name.
type Publication struct {
	_ struct{}

	dir              *Directory
	log              *slog.Logger
	name, key, value string
	lifeline         *net.UnixConn

	life context.Context
	end  context.CancelCauseFunc
	// lease is the latest one granted. It belongs to the worker.
	lease clientv3.LeaseID
	// withdrawn is closed when the worker has set stranded and finished.
	withdrawn chan struct{}
	stranded  error
}

// Publish enters an agent under its name, and returns once others can find it. The context bounds
// only this call. The agent needs a [ferry.Config] Secret and, for other hosts to reach it, a Listen.
//
// If the name is taken, a dead holder is replaced: at once if it ran on this Linux host and in this
// network namespace, and otherwise when its lease ends. A live one keeps the name, and the error is
// [ferry.ErrBusy].
func (d *Directory) Publish(ctx context.Context, agent *ferry.Agent) (*Publication, error) {
	id, err := identify(agent)
	if err != nil {
		return nil, wrap("publish", "", err)
	}
	var p *Publication
	err = d.call(ctx, "publish", id.Name, func(ctx context.Context) error {
		claimed := make(chan error, 1)
		d.mu.Lock()
		if d.life.Err() == nil {
			p = d.newPublication(id)
			d.workers.Go(func() { p.run(ctx, agent, claimed) })
		} else {
			claimed <- context.Cause(d.life)
		}
		d.mu.Unlock()
		return <-claimed
	})
	if err != nil {
		return nil, err
	}
	if hostOnly(id) {
		p.log.Warn("the agent " + hostOnlyAdvice)
	}
	return p, nil
}

func (d *Directory) newPublication(id wire.Identity) *Publication {
	p := &Publication{
		dir: d, log: d.log.With("name", printable.Line(id.Name)),
		name: id.Name, key: d.key(id.Name), withdrawn: make(chan struct{}),
	}
	r := record{Version: recordVersion, Ticket: wire.Ticket{Identity: id}.Text(), Holder: rand.Text()}
	if d.place != "" {
		var err error
		if p.lifeline, err = net.ListenUnixgram("unixgram", lifeline(r.Holder)); err == nil {
			r.Place = d.place
		} else {
			p.log.Warn("a successor will have to wait for the lease to end", "error", err)
		}
	}
	p.value = r.encode()
	p.life, p.end = context.WithCancelCause(d.life)
	return p
}

// Done is closed when the publication has ended. An outage of etcd does not end it.
func (p *Publication) Done() <-chan struct{} { return p.life.Done() }

// Err is nil until Done is closed. Then it is [ferry.ErrClosed], or [ferry.ErrBusy] if the name was
// lost: the entry ended while this process was stopped or cut off, and another agent took its place.
func (p *Publication) Err() error { return wrap("publish", p.name, context.Cause(p.life)) }

// Close withdraws the name. It waits at most 2 s for etcd, and returns an error if the entry is left
// to its lease. The agent and its sessions stay open.
func (p *Publication) Close() error {
	p.end(errWithdrawn)
	<-p.withdrawn
	return p.stranded
}

// run is the publication's worker. The first claim is bounded by the caller's context.
func (p *Publication) run(first context.Context, agent *ferry.Agent, claimed chan<- error) {
	defer p.finish()
	first, cancel := context.WithCancel(first)
	defer cancel()
	p.dir.workers.Go(func() {
		select {
		case <-agent.Self().Done():
			p.end(errAgentClosed)
			cancel()
		case <-p.life.Done():
		}
	})
	if err := p.claim(first); err != nil {
		p.end(err)
		claimed <- context.Cause(p.life)
		return
	}
	p.log.Info("published")
	claimed <- nil
	for {
		p.renew(p.life)
		if err := p.reclaim(p.life); err != nil {
			p.end(err)
			return
		}
		p.log.Info("published again")
	}
}

func (p *Publication) finish() {
	defer close(p.withdrawn)
	if p.lifeline != nil {
		p.lifeline.Close()
	}
	if p.lease == clientv3.NoLease {
		return
	}
	err := p.withdraw()
	if err == nil {
		return
	}
	p.log.Warn("the entry stays until its lease ends", "error", err)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fault.New(ferry.ErrUnreachable, "%s", err.Error())
	}
	p.stranded = wrap("withdraw", p.name, fmt.Errorf("the entry stays until its lease ends: %w", err))
	if d := p.dir; d.life.Err() != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.stranded = append(d.stranded, p.stranded)
	}
}

func (p *Publication) withdraw() error {
	ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
	defer cancel()
	if _, err := p.dir.applyIf(ctx, p.holds(p.value), clientv3.OpDelete(p.key)); err != nil {
		return err
	}
	_, _ = p.dir.client.Revoke(ctx, p.lease) // it holds nothing now, and would run out
	return nil
}
