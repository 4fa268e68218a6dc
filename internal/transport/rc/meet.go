package rc

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// ErrPath marks a pair that could not be set up although its TCP connection worked.
var ErrPath = errors.New("the RDMA path has failed")

// leastPatience is about what the shortest timeout that is safe on a busy fabric adds up to.
const leastPatience = time.Second / 2

// meet sets pairs up with their other ends, in three steps. After each, both sides know which have failed.
// An error is that of the connection.
func meet(ctx context.Context, conn net.Conn, pairs []*pair) error {
	for _, step := range []func(*pair) error{(*pair).create, (*pair).connect, func(p *pair) error { return p.prove(ctx) }} {
		var workers sync.WaitGroup
		for _, p := range pairs {
			if p.failure == nil {
				workers.Go(func() { p.failure = nameLimit(step(p)) })
			}
		}
		workers.Wait()
		if err := compare(conn, pairs); err != nil {
			return err
		}
	}
	return nil
}

func compare(conn net.Conn, pairs []*pair) error {
	var e wire.Encoder
	for _, p := range pairs {
		e.PairEnd(p.near)
		e.Status(p.failure)
	}
	d, err := exchange(conn, e)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		p.far = d.PairEnd()
		if theirs := d.Status(); p.failure == nil && theirs != nil {
			p.failure = plainly(theirs)
		}
	}
	return d.Err()
}

// plainly keeps only the kind that a caller can act on, since a peer's error would pass for one about a region.
func plainly(theirs error) error {
	if errors.Is(theirs, fault.ErrLimit) {
		return fault.New(fault.ErrLimit, "%s", theirs)
	}
	return errors.New(theirs.Error())
}

// open makes a lane's pair, and so finds whether the path is up. It leaves the connection open, and with a
// deadline, only on success.
func (path *Path) open(ctx context.Context, conn net.Conn, s shape) (*pair, error) {
	if s.patience = leastPatience; !path.paths.hasty {
		s.patience = min(max(path.host.patience/4, leastPatience), 8*time.Second)
	}
	p, outages, wasDown := &pair{path: path, shape: s}, path.Rail.Outages(), !path.Rail.IsUp()
	_ = conn.SetDeadline(time.Now().Add(2*max(path.host.patience, time.Second) + proofTimes*s.patience))
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := meet(ctx, conn, []*pair{p})
	stop()
	switch err = cmp.Or(ctx.Err(), err); {
	case err != nil:
	case errors.Is(p.failure, fault.ErrLimit):
		err = p.failure
	case p.failure != nil:
		path.Rail.Set(p.failure.Error())
		err = path.Failure(p.failure)
	default:
		// A proof that began before the rail was last up may be older than the failure that took it down.
		if path.worked.Store(true); wasDown && path.Rail.Outages() == outages {
			path.Rail.Set("")
		}
	}
	if err != nil {
		conn.Close()
		p.close()
		return nil, err
	}
	return p, nil
}

// Failure returns an ErrPath.
func (path *Path) Failure(cause error) error {
	return fault.New(fault.ErrUnreachable, "%w, from %v: %w", ErrPath, path, cause)
}

// Probe finds whether the path is up. It takes a connection, whose other end the peer serves.
func (path *Path) Probe(ctx context.Context, conn net.Conn) {
	if p, err := path.open(ctx, conn, shape{sends: 2}); err == nil {
		conn.Close()
		p.close()
	}
}

var errHungUp = errors.New("the other end has closed the queue pair")

// awaitHangUp returns when either end closes a pair's connection, on which nothing more is sent.
func awaitHangUp(conn net.Conn) {
	_ = conn.SetDeadline(time.Time{})
	_, _ = conn.Read(make([]byte, 1))
}

// Serve is the target's end of a pump, which needs no CPU. It returns when ctx ends or the pump is gone,
// and nothing more from it can land.
func (path *Path) Serve(ctx context.Context, conn net.Conn) {
	p, err := path.open(ctx, conn, shape{sends: 2})
	if err != nil {
		return // the pump's end reports it
	}
	defer conn.Close()
	defer p.close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	awaitHangUp(conn)
}
