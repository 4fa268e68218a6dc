//go:build linux

package nixl

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferry/ferry"
)

const (
	retryEvery = 100 * time.Millisecond
	// farewell is how long a closing agent goes on with what it has to say.
	farewell = 500 * time.Millisecond
)

// An exchange passes metadata through listeners and etcd. As in NIXL its calls return at once; those
// for one place are carried out in order, and a failure is logged.
type exchange struct {
	agent *Agent
	warn  sync.Once

	mu sync.Mutex
	// ctx outlasts the agent's by the farewell.
	ctx  context.Context
	stop context.CancelFunc
	// last has, for each place, a channel that closes after its last errand.
	last    map[string]chan struct{}
	errands sync.WaitGroup
	closed  bool
	courier *ferry.Agent
	etcd    *etcdStore
}

// A Place is a listener or, without a Host, a label in etcd.
type Place struct {
	Host  string
	Port  int
	Label string
}

func (p Place) address() string {
	return net.JoinHostPort(strings.Trim(strings.TrimSpace(p.Host), "[]"), strconv.Itoa(p.Port))
}

// A carrier takes metadata to one kind of place.
type carrier interface {
	send(ctx context.Context, to Place, blob []byte) error
	fetch(ctx context.Context, from Place, name string) error
	invalidate(ctx context.Context, at Place) error
}

// Send hands metadata to a listener, or publishes it.
func (a *Agent) Send(to Place, blob []byte) error {
	return a.exchange.start("send", to, "", func(ctx context.Context, c carrier) error { return c.send(ctx, to, blob) })
}

// Fetch adds an agent's metadata once it has come.
func (a *Agent) Fetch(from Place, name string) error {
	return a.exchange.start("fetch", from, name, func(ctx context.Context, c carrier) error { return c.fetch(ctx, from, name) })
}

// Invalidate has others remove this agent.
func (a *Agent) Invalidate(at Place) error {
	return a.exchange.start("invalidate", at, "", func(ctx context.Context, c carrier) error { return c.invalidate(ctx, at) })
}

func (x *exchange) start(action string, at Place, name string, errand func(context.Context, carrier) error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	c, queue, err := x.carrierFor(at, name)
	if err != nil {
		return err
	}
	previous, done := x.last[queue], make(chan struct{})
	x.last[queue] = done
	// The time runs from now, so that a queue for a dead place is no longer than one patience.
	ctx, cancel := x.agent.patience(x.ctx)
	x.errands.Go(func() {
		defer cancel()
		if previous != nil {
			<-previous
		}
		if err := errand(ctx, c); err != nil && x.ctx.Err() == nil {
			x.agent.log.Error("can't "+action+" metadata", "at", queue, "error", err)
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		if close(done); x.last[queue] == done {
			delete(x.last, queue)
		}
	})
	return nil
}

func (x *exchange) begin() error {
	if x.closed {
		return errClosed
	}
	if x.ctx == nil {
		x.ctx, x.stop = context.WithCancel(context.Background())
		x.last = map[string]chan struct{}{}
	}
	return nil
}

func (x *exchange) carrierFor(at Place, name string) (c carrier, queue string, err error) {
	if err := x.begin(); err != nil {
		return nil, "", err
	}
	if at.Host == "" {
		if x.etcd == nil {
			x.etcd, err = openEtcd(x.ctx, x.agent)
		}
		// A fetch may wait for its agent to appear, and holds up nothing meanwhile.
		if queue = "etcd"; name != "" {
			queue = "etcd: " + name + "/" + at.Label
		}
		return x.etcd, queue, err
	}
	if at.Port < 1 || at.Port > 65535 {
		return nil, "", refuse(InvalidParam, "%d is not a port", at.Port)
	}
	if x.courier == nil {
		x.courier, err = x.newCourier("")
	}
	return listeners{x.agent, x.courier}, at.address(), err
}

func (x *exchange) warnOfSecret() {
	if x.agent.cfg.Secret == "" {
		x.warn.Do(func() {
			x.agent.log.Warn("FERRY_SECRET is not set, so whoever can fetch this agent's metadata can read and write its registered memory")
		})
	}
}

func (x *exchange) close() {
	x.mu.Lock()
	x.closed = true
	x.mu.Unlock()
	if x.ctx == nil {
		return
	}
	defer x.stop()
	time.AfterFunc(farewell, x.stop)
	x.errands.Wait()
	if x.etcd != nil {
		x.etcd.close()
	}
	if x.courier != nil {
		x.courier.Close()
	}
}
