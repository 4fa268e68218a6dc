// Package engine is the library behind package ferry. It ties regions, sessions and routes together,
// checks each request once, and sees a run through from Post to its notification.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/mailbox"
	"github.com/ferry/ferry/internal/message"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/topo"
	"github.com/ferry/ferry/internal/transport"
)

var errAgentClosed = fault.New(fault.ErrClosed, "the agent was closed")

// Agent is behind ferry.Agent.
type Agent struct {
	cfg      Config
	routes   route.Set
	nics     nics
	regions  *region.Table
	endpoint *session.Endpoint
	inbox    *mailbox.Inbox[Notification]
	hub      *message.Hub
	copiers  *transport.Pool
	buffers  transport.Buffers
	mappings atomic.Int64
	self     *Peer
	endSelf  context.CancelCauseFunc
	history  history

	mu sync.Mutex
	// peers are by name, oldest first.
	peers map[string][]*Peer
	// metered are those whose numbers are not history yet.
	metered map[*Peer]struct{}
}

// New starts an agent.
func New(cfg Config) (*Agent, error) {
	routes, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	a := &Agent{
		cfg: cfg, routes: routes, regions: region.NewTable(gpu.NewHost(cfg.cuda, cfg.Logger)), inbox: mailbox.NewInbox[Notification](),
		peers: map[string][]*Peer{}, metered: map[*Peer]struct{}{},
	}
	a.regions.Machine = topo.NewMachine(cmp.Or(cfg.sysfs, "/sys"))
	if err := a.openNICs(); err != nil {
		return nil, err
	}
	a.endpoint, err = session.NewEndpoint(session.Config{
		Name: cfg.Name, Listen: cfg.Listen, Secret: cfg.Secret, Timeout: cfg.PeerTimeout,
		Routes: uint32(a.routes), Unix: a.routes&route.Shm != 0, TCP: a.routes&^route.Shm != 0,
		Advertise: cfg.Advertise, SocketDir: cfg.SocketDir, Demands: cfg.demands(), TLS: cfg.TLS,
		Interfaces: cfg.Interfaces, Megabits: a.regions.Machine.Megabits,
		WhyNoRDMA: a.nics.whyNone, Survey: a.survey, SurveyTime: a.nics.surveyTime(),
		NewHandler: func(s *session.Session) session.Handler { return newRemote(a, s) },
		Log:        cfg.Logger, Failed: func(op string, err error) { a.hub.Failures.Add(op, 0, err) },
	})
	if err != nil {
		a.nics.close()
		return nil, err
	}
	a.copiers = transport.NewPool(cfg.CopyThreads)
	ctx, end := context.WithCancelCause(context.Background())
	a.self, a.endSelf = newPeer(ctx, a, a.Name(), route.Peer{Self: true}), end
	a.hub = message.NewHub(a.self.forChannel(), cfg.Logger)
	a.copiers.Attend = a.hub.Attend
	a.self.open(a.hub.Self())
	a.endpoint.Start()
	return a, nil
}

// Name returns the agent's name.
func (a *Agent) Name() string { return a.endpoint.Name() }

// Ticket returns the agent's ticket.
func (a *Agent) Ticket() string { return a.endpoint.Ticket() }

// Regions returns the agent's regions.
func (a *Agent) Regions() *region.Table { return a.regions }

// Hub returns the agent's messages.
func (a *Agent) Hub() *message.Hub { return a.hub }

// Self returns the agent as a peer.
func (a *Agent) Self() *Peer { return a.self }

// Connect returns the peer at a ticket or a host:port.
func (a *Agent) Connect(ctx context.Context, where string) (*Peer, error) {
	if ctx == nil {
		return nil, fault.ErrNilContext
	}
	s, err := a.endpoint.Connect(ctx, where)
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		return a.self, nil
	}
	return s.Handler().(*remote).peer, nil
}

func (a *Agent) admit(p *Peer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.peers[p.name] = append(a.peers[p.name], p)
	a.metered[p] = struct{}{}
}

func (a *Agent) forget(p *Peer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.peers[p.name] = slices.DeleteFunc(a.peers[p.name], func(other *Peer) bool { return other == p }); len(a.peers[p.name]) == 0 {
		delete(a.peers, p.name)
	}
}

// Peer returns the newest live peer with a name.
func (a *Agent) Peer(name string) (*Peer, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range slices.Backward(a.peers[name]) {
		if p.Err() == nil {
			return p, true
		}
	}
	return a.self, name == a.self.name && a.self.Err() == nil
}

// Close ends the sessions and then revokes the regions, so that peers see a loss and not stale keys.
func (a *Agent) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), a.cfg.PeerTimeout)
	defer cancel()
	a.endSelf(errAgentClosed)
	a.hub.Close(errAgentClosed)
	// A peer that doesn't take its messages must leave the regions some time to drain.
	forSessions, stop := context.WithTimeout(ctx, a.cfg.PeerTimeout-a.cfg.PeerTimeout/10)
	defer stop()
	err := a.endpoint.Close(forSessions, errAgentClosed)
	a.inbox.Close(errAgentClosed)
	a.copiers.Close()
	defer a.regions.GPUs.Close(ctx)
	defer a.nics.close()
	if held := a.regions.Close(ctx, errAgentClosed); held != nil {
		return cmp.Or(err, fault.New(fault.ErrBusy, "after %v: %w", a.cfg.PeerTimeout, held))
	}
	select {
	case <-a.self.idle:
	case <-ctx.Done():
	}
	return err
}
