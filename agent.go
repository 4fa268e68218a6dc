package ferry

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

// Config describes an agent. The zero value dials anywhere, and accepts from this host only.
type Config struct {
	_ struct{}

	// Name is what peers call this agent, in at most 255 bytes. The default is generated.
	Name string
	// Listen is the TCP address to accept on. The default is 127.0.0.1:0, or [::1]:0 on a host without IPv4.
	Listen string
	// Advertise replaces the TCP addresses in the ticket, for an agent behind a translated address or a
	// proxy. Each of up to 16 is a host:port, or a host with the listening port. Peers try them in order.
	Advertise []string
	// SocketDir is a local folder that agents in different network namespaces share, wherever each has it
	// mounted, so that they can share memory too. The agent keeps a socket there, and clears away dead ones.
	SocketDir string
	// Secret is shared by a cluster. By default the agent makes one up and puts it in its ticket.
	Secret string
	// Encrypt demands TLS 1.3, bound to the secret, on all TCP connections in both directions, and rules
	// RDMA out. The peer needs no setting.
	Encrypt bool
	// TLS is Encrypt with the caller's certificates, which are checked besides the secret, on one host too.
	// It serves for dialling and for accepting, so give it a ServerName, and a ClientAuth to check diallers.
	TLS *tls.Config
	// Checksums demands that all bytes on TCP are checked before they are used. Damaged ones are sent
	// again. The peer needs no setting.
	Checksums bool
	// Transports limits the routes, to any of "shm", "tcp" and "rdma", or to single routes such as
	// "shm/ring". "shm" is all routes within a host, "cuda/ipc" among them. Empty allows all. With shm
	// alone no TCP port is opened.
	Transports []string
	// Interfaces limits the NICs that TCP uses, by names or patterns such as "eth0" and "ib*". A "^" leaves
	// out its name and all that follow. Empty allows all, and loopback is always allowed.
	Interfaces []string
	// Drivers add routes that need more than the standard library, those of packages rdma and cuda.
	Drivers []Driver
	// PeerTimeout is how long a peer may stay silent before it is lost. The default is 10 s.
	PeerTimeout time.Duration
	// CopyThreads is how many threads copy, shared fairly by all transfers. The default is the
	// number of usable cores, at most 4.
	CopyThreads int
	// Logger is told of peers that come and go, and of failures. Without one the agent is silent. A
	// logger that blocks holds up the session or the call that it is told of.
	Logger *slog.Logger
}

// A Driver adds a route. Only packages rdma and cuda can make one, and any number of agents may share it.
type Driver interface{ engine.Driver }

// An Agent owns regions and talks to peers. It is one trust domain: whoever has proved its secret
// may use every key that they hold or can look up.
type Agent struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice
	receiver
	core *engine.Agent
}

// New starts an agent. Close it when done.
func New(cfg Config) (*Agent, error) {
	drivers := make([]engine.Driver, len(cfg.Drivers))
	for i, driver := range cfg.Drivers {
		drivers[i] = driver
	}
	core, err := engine.New(engine.Config{
		Drivers:     drivers,
		Name:        cfg.Name,
		Listen:      cfg.Listen,
		Advertise:   cfg.Advertise,
		SocketDir:   cfg.SocketDir,
		Secret:      cfg.Secret,
		Encrypt:     cfg.Encrypt,
		TLS:         cfg.TLS,
		Checksums:   cfg.Checksums,
		Transports:  cfg.Transports,
		Interfaces:  cfg.Interfaces,
		PeerTimeout: cfg.PeerTimeout,
		CopyThreads: cfg.CopyThreads,
		Logger:      cfg.Logger,
		Facade:      newPeer,
	})
	if err != nil {
		return nil, wrap("new agent", err)
	}
	return &Agent{receiver: receiver{hub: core.Hub()}, core: core}, nil
}

// Close sends what is queued, ends operations with [ErrClosed], and revokes every region. It waits
// at most the PeerTimeout, and returns an error if a stopped peer still holds a region by then.
// Memory from [Agent.Alloc] stays mapped until [Region.Close].
func (a *Agent) Close() error { return a.wrap("close agent", a.core.Close()) }

// Name returns the name by which peers know this agent.
func (a *Agent) Name() string { return a.core.Name() }

// Ticket returns the word with which others connect, the same for the agent's life. It holds the
// secret only if the agent made that up.
func (a *Agent) Ticket() string { return a.core.Ticket() }

// Connect returns the session with the agent at a ticket or a host:port, and dials if there is
// none. It proves the ticket's secret if that has one, and otherwise the agent's own. It gives up
// if the agent has not answered within the PeerTimeout.
func (a *Agent) Connect(ctx context.Context, ticketOrHostPort string) (*Peer, error) {
	peer, err := a.core.Connect(ctx, ticketOrHostPort)
	if err != nil {
		return nil, a.wrap("connect", err)
	}
	return facade(peer), nil
}

// Peer returns the newest live peer of that name, whichever side dialled.
func (a *Agent) Peer(name string) (*Peer, bool) {
	peer, ok := a.core.Peer(name)
	if !ok {
		return nil, false
	}
	return facade(peer), true
}

// Self returns the agent as its own peer, for local copies and storage.
func (a *Agent) Self() *Peer { return facade(a.core.Self()) }
