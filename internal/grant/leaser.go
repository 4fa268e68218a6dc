package grant

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/wire"
)

// leaser gets leases on a peer's memory, over a share lane that it opens on first use. That work
// runs in goroutines of its own, so that a caller can give up without leaving the lane out of step.
type leaser struct {
	session  *session.Session
	routes   route.Peer
	mappings *atomic.Int64
	workers  sync.WaitGroup

	// turn is held through an exchange on the lane.
	turn     sync.Mutex
	borrower *shm.Borrower

	mu     sync.Mutex
	closed bool
	// warm closes when the latest leases, and so all before them, are warm.
	warm chan struct{}
}

func (l *leaser) wants(i *Import) bool {
	return l.routes.Local && i.Kind != wire.Staged && i.Lease() == nil
}

// start runs work in the background, unless the leaser is closed.
func (l *leaser) start(work func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.workers.Go(work)
	}
	return !l.closed
}

// lease gives each import that wants one a lease, if only one that says why there is no access.
func (l *leaser) lease(ctx context.Context, imports []*Import) error {
	if !slices.ContainsFunc(imports, l.wants) {
		return nil
	}
	done := make(chan error, 1)
	if !l.start(func() { done <- l.borrow(imports) }) {
		return l.session.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *leaser) borrow(imports []*Import) error {
	l.turn.Lock()
	defer l.turn.Unlock()
	var fresh []*shm.Lease
	defer func() { l.warmUp(fresh) }()
	wanting := slices.DeleteFunc(slices.Clone(imports), func(i *Import) bool { return !l.wants(i) })
	for batch := range slices.Chunk(wanting, sys.MaxFiles) {
		leases, failure := l.exchange(batch)
		if failure != nil {
			// A peer that has ended is no reason to take a slower route.
			if err := l.session.Call(l.session.Context(), wire.Ping, nil, nil); err != nil {
				return l.session.Err()
			}
			leases = slices.Repeat([]*shm.Lease{shm.Refused("sharing memory with the peer failed: " + failure.Error())}, len(batch))
		}
		for n, i := range batch {
			if !i.lease.CompareAndSwap(nil, leases[n]) { // it was revoked meanwhile
				leases[n].Close()
			}
		}
		fresh = append(fresh, leases...)
	}
	return nil
}

func (l *leaser) exchange(batch []*Import) ([]*shm.Lease, error) {
	if l.borrower == nil {
		if err := l.open(); err != nil {
			return nil, err
		}
	}
	defer context.AfterFunc(l.session.Context(), l.borrower.Interrupt)()
	wanted := make([]shm.Wanted, len(batch))
	for n, i := range batch {
		wanted[n] = shm.Wanted{
			Handle: i.Handle, Key: i.key,
			Map: i.Kind == wire.Shared && i.key.Prot&wire.RemoteRead != 0 && l.routes.Allows(route.Map),
		}
	}
	return l.borrower.Borrow(wanted)
}

func (l *leaser) open() error {
	conn, _, err := l.session.OpenLane(wire.ShareLane)
	if err != nil {
		return err
	}
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return errors.New("the lane is no Unix socket")
	}
	stop := context.AfterFunc(l.session.Context(), func() { conn.Close() })
	borrower, err := shm.NewBorrower(unix, l.routes.Allows(route.CMA), l.mappings)
	if !stop() && err == nil { // the owner would take a closed lane to mean that marks are void
		borrower.Close()
		return l.session.Err()
	}
	l.borrower = borrower
	return err
}

func (l *leaser) warmUp(leases []*shm.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(leases) == 0 {
		return
	}
	earlier, warm := l.warm, make(chan struct{})
	l.warm = warm
	l.workers.Go(func() {
		defer close(warm)
		if earlier != nil {
			<-earlier
		}
		for _, lease := range leases {
			lease.Warm()
		}
	})
}

func (l *leaser) awaitWarm(ctx context.Context) error {
	l.mu.Lock()
	warm := l.warm
	l.mu.Unlock()
	if warm == nil {
		return nil
	}
	select {
	case <-warm:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release ends an import's lease, or keeps it from getting one. Unmapping can take long.
func (l *leaser) release(i *Import) {
	if i.lease.CompareAndSwap(nil, &shm.Lease{Stale: true}) {
		return
	}
	if lease := i.Lease(); !l.start(lease.Close) {
		lease.Close()
	}
}

func (l *leaser) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.workers.Wait()
	if l.borrower != nil {
		l.borrower.Close()
	}
}
