package engine

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/transport/rc"
	"github.com/ferry/ferry/internal/wire"
)

// nics are an agent's RDMA devices. It has a host, or else says why not.
type nics struct {
	host    *rc.Host
	whyNone string
	closing sync.Once
	// sessions counts those with a path.
	sessions atomic.Int64
}

// openNICs takes RDMA from the agent's routes if it can't be used.
func (a *Agent) openNICs() (err error) {
	switch n := &a.nics; {
	case a.cfg.rdma == nil:
		n.whyNone = "Config.Drivers has no driver for it; add rdma.New(nil)"
	case a.cfg.Encrypt:
		n.whyNone = "Encrypt or TLS is set, and RDMA can't be encrypted"
	case !a.routes.Has(route.RDMA):
		n.whyNone = "Transports leaves it out; add it there"
	default:
		if n.host, n.whyNone, err = rc.Open(*a.cfg.rdma, a.cfg.PeerTimeout, a.cfg.Logger); err != nil || n.host != nil {
			return err
		}
	}
	if a.routes &^= 1 << route.RDMA; a.routes == 0 {
		return fault.New(fault.ErrUnreachable, "Transports allows only rdma, but %s", a.nics.whyNone)
	}
	return nil
}

func (n *nics) surveyTime() time.Duration {
	if n.host == nil {
		return 0
	}
	return rc.SurveyTime
}

func (n *nics) close() {
	if n.host != nil {
		n.closing.Do(n.host.Close)
	}
}

// findings are a survey's: paths, or why there is none.
type findings struct {
	paths     *rc.Paths
	whyNoPath string
	// tried says that both agents have NICs.
	tried bool
}

// survey implements session.Config.Survey.
func (a *Agent) survey(ctx context.Context, conn net.Conn, peer wire.Profile, dialler bool) (_ any, err error) {
	var f findings
	switch theirs := route.Set(peer.Routes); {
	case a.nics.host == nil:
		f.whyNoPath = "at this agent, " + a.nics.whyNone
	case !theirs.Has(route.RDMA):
		f.whyNoPath = "at the peer, " + peer.WhyNoRDMA
	default:
		f.tried = true
		if f.paths, f.whyNoPath, err = a.nics.host.Survey(ctx, conn, dialler, a.regions.Machine); err != nil {
			return nil, err
		}
	}
	if mend := rc.Mend(f.whyNoPath); mend != "" {
		f.whyNoPath += "; " + mend
	}
	if f.paths == nil && !(a.routes & route.Set(peer.Routes)).Has(route.TCP) {
		return nil, fault.New(fault.ErrUnreachable, "the two agents' Transports don't both allow tcp, and rdma can't be used: %s", f.whyNoPath)
	}
	return f, nil
}

// logPath doesn't wait for the logger, since the endpoint is locked.
func (r *remote) logPath(f findings) {
	if log := r.peer.agent.cfg.Logger; f.tried {
		r.servers.workers.Go(func() {
			if f.paths != nil {
				log.Info("RDMA path found", "peer", r.peer.name, "path", f.paths.Parallel()[0].String())
			} else {
				log.Warn("no RDMA path", "peer", r.peer.name, "error", f.whyNoPath)
			}
		})
	}
}
