// Package etcd lets agents find each other by name, through an etcd cluster.
//
// An agent publishes its name and addresses under a lease, and never its secret, so all agents of a
// directory must share a [ferry.Config] Secret. Transfers don't pass through etcd, and go on while
// it is down. Calls wait for it to come back until their context ends.
//
// Errors are of type [*ferry.Error]. docs/discovery.md describes the stored entry.
package etcd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
)

// Options describe a directory. nil means the defaults.
type Options struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Prefix starts every key, and keeps fleets apart. It gets a final slash if it has none. The
	// default is "/ferry/".
	Prefix string
	// Lease is how long an entry outlasts a killed agent. It is rounded up to whole seconds, and to
	// at least 2 s; the most is 24 h. The default is 10 s.
	Lease time.Duration
	// Logger is told of outages, refused entries and lost names. Without one nothing is logged.
	Logger *slog.Logger
}

const (
	defaultPrefix = "/ferry/"
	defaultLease  = 10 * time.Second
	// minLease is the shortest whose renewal shows, since etcd reports what is left in whole seconds.
	minLease = 2 * time.Second
	maxLease = 24 * time.Hour
)

var (
	errDirectoryClosed = fault.New(ferry.ErrClosed, "the directory was closed")
	errClientClosed    = fault.New(ferry.ErrClosed, "the etcd client was closed")
)

// A Directory is the agents under one prefix. It is safe for concurrent use.
type Directory struct {
	_ struct{}

	client *clientv3.Client
	prefix string
	lease  time.Duration
	log    *slog.Logger
	place  string
	link   *link

	// life ends when the directory or its client closes.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	// mu orders the start of a publication's worker before the wait for it in Close.
	mu sync.Mutex
	// stranded has the failures to withdraw an entry as the directory closed.
	stranded []error
}

// New returns a directory, and sends nothing yet. TLS and credentials are the client's. Close the
// directory before the client.
func New(client *clientv3.Client, opts *Options) (*Directory, error) {
	opts = cmp.Or(opts, &Options{})
	if err := check(client, opts); err != nil {
		return nil, wrap("open directory", "", err)
	}
	d := &Directory{
		client: client,
		prefix: strings.TrimSuffix(cmp.Or(opts.Prefix, defaultPrefix), "/") + "/",
		lease:  (max(cmp.Or(opts.Lease, defaultLease), minLease) + time.Second - 1).Truncate(time.Second),
		log:    cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		place:  thisPlace(),
		link:   newLink(client.ActiveConnection()),
	}
	d.life, d.end = context.WithCancelCause(context.Background())
	d.workers.Go(func() {
		defer context.AfterFunc(client.Ctx(), func() { d.end(errClientClosed) })()
		d.link.tend(d.life, d.log)
	})
	return d, nil
}

func check(client *clientv3.Client, opts *Options) error {
	switch {
	case client == nil || client.ActiveConnection() == nil:
		return fault.New(ferry.ErrInvalid, "the etcd client must come from clientv3.New")
	case client.Ctx().Err() != nil:
		return errClientClosed
	case opts.Lease < 0:
		return fault.New(ferry.ErrInvalid, "Lease %v is negative", opts.Lease)
	case opts.Lease > maxLease:
		return fault.New(ferry.ErrLimit, "a Lease of %v, and the most is %v", opts.Lease, maxLease)
	}
	return nil
}

// Close withdraws every publication, and ends calls and watches with [ferry.ErrClosed]. It waits at
// most 2 s for etcd, and returns an error if an entry is left to its lease. The client, the agents
// and their sessions stay open.
func (d *Directory) Close() error {
	d.mu.Lock()
	d.end(errDirectoryClosed)
	d.mu.Unlock()
	d.workers.Wait()
	return errors.Join(d.stranded...)
}

// call runs the body of an exported method, on a context that also ends with the directory.
func (d *Directory) call(ctx context.Context, op, name string, body func(context.Context) error) error {
	if ctx == nil {
		return wrap(op, name, fault.ErrNilContext)
	}
	if err := cmp.Or(context.Cause(d.life), ctx.Err()); err != nil {
		return wrap(op, name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	err := body(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(d.life), err)
	}
	return wrap(op, name, err)
}

func wrap(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &ferry.Error{Op: op, Peer: name, Block: -1, Err: err}
}
