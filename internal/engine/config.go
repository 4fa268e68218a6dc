package engine

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"runtime"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/commas"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/transport/rc"
	"github.com/ferry/ferry/internal/wire"
)

// Config mirrors ferry.Config.
type Config struct {
	Name, Listen, Secret, SocketDir   string
	Transports, Interfaces, Advertise []string
	Encrypt, Checksums                bool
	TLS                               *tls.Config
	PeerTimeout                       time.Duration
	CopyThreads                       int
	Logger                            *slog.Logger
	Drivers                           []Driver
	// Facade makes the one value by which callers know a peer.
	Facade func(*Peer) any

	rdma *rc.Driver
	cuda *gpu.Driver
	// sysfs is empty for /sys.
	sysfs string
}

const (
	maxCopyThreads = 1024
	maxPeerTimeout = 365 * 24 * time.Hour
)

func (c *Config) demands() (demands wire.Features) {
	if c.Encrypt {
		demands |= wire.TLS
	}
	if c.Checksums {
		demands |= wire.Checksums
	}
	return demands
}

// complete checks the configuration, fills in the defaults, and returns the allowed routes that this system has.
func (c *Config) complete() (route.Set, error) {
	switch {
	case len(c.Name) > wire.MaxAgentName:
		return 0, fault.New(fault.ErrLimit, "a Name of %d bytes, and the most is %d", len(c.Name), wire.MaxAgentName)
	case c.PeerTimeout < 0:
		return 0, fault.New(fault.ErrInvalid, "PeerTimeout %v is negative", c.PeerTimeout)
	case c.CopyThreads < 0:
		return 0, fault.New(fault.ErrInvalid, "CopyThreads %d is negative", c.CopyThreads)
	case c.CopyThreads > maxCopyThreads:
		return 0, fault.New(fault.ErrLimit, "%d CopyThreads, and the most is %d", c.CopyThreads, maxCopyThreads)
	}
	c.Name = cmp.Or(c.Name, session.MadeUpName())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("agent", c.Name)
	c.Listen = strings.TrimSpace(c.Listen)
	c.SocketDir, c.Encrypt = strings.TrimSpace(c.SocketDir), c.Encrypt || c.TLS != nil
	c.Advertise = commas.Split(c.Advertise...)
	c.PeerTimeout = min(cmp.Or(c.PeerTimeout, 10*time.Second), maxPeerTimeout)
	c.CopyThreads = cmp.Or(c.CopyThreads, min(runtime.GOMAXPROCS(0), 4))
	allowed, err := route.Parse(c.Transports)
	if err != nil {
		return 0, err
	}
	for i, driver := range c.Drivers {
		if driver == nil {
			return 0, fault.New(fault.ErrInvalid, "Drivers[%d] is nil", i)
		}
		if err := driver.install(c); err != nil {
			return 0, err
		}
	}
	available := route.Set(1 << route.TCP)
	if c.rdma != nil {
		available |= 1 << route.RDMA
	}
	if sys.Linux {
		available |= route.Shm
	}
	if allowed&available == 0 {
		return 0, fault.New(fault.ErrInvalid, "Transports allows only %v, and this agent has drivers for %v; see Config.Drivers", allowed, available)
	}
	return allowed & available, nil
}
