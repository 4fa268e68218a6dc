package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/crew"
	"github.com/ferry/ferry/internal/grant"
	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/transport/rc"
	"github.com/ferry/ferry/internal/wire"
)

// remote is the part of a peer that another agent has. It is its session's Handler.
type remote struct {
	peer    *Peer
	session *session.Session

	// paths are nil unless the session uses RDMA.
	paths *rc.Paths
	rails railwatch

	linker linker
	// rested is when the channel last gave back its idle memory.
	rested time.Time

	// As the initiator.
	imports *grant.Imports
	groups  groups
	lastRun atomic.Uint64
	// mappingOffer says that a region is being mapped for the sake of small messages.
	mappingOffer atomic.Bool

	// As the owner.
	exports   *grant.Exports
	storeRuns *grant.StoreRuns
	servers   servers
	exposing  crew.Crew
	notices   notices
	packets   lane.Answerer
	// packetsServed is under the hub's lock.
	packetsServed meter.Table
}

func newRemote(a *Agent, s *session.Session) *remote {
	found, surveyed := s.Findings().(findings)
	if !surveyed {
		found.whyNoPath = "the peer is on this host, and the session uses shared memory"
	}
	routes := route.Peer{Local: s.Local(), Mine: a.routes, Theirs: route.Set(s.Peer().Routes), WhyNoRDMA: found.whyNoPath}
	r := &remote{peer: newPeer(s.Context(), a, s.Peer().Name, routes), session: s, paths: found.paths}
	if r.logPath(found); r.paths != nil {
		r.paths.Start(r.allowsTCP(), r.pathChanged)
		a.nics.sessions.Add(1)
	}
	r.peer.remote, r.linker.remote = r, r
	r.describeLinks()
	r.imports = grant.NewImports(s, routes, &a.mappings)
	r.exports = grant.NewExports(s, a.regions, r.servers.fencePumps)
	r.storeRuns = grant.NewStoreRuns(r.exports, r)
	r.packets.Owner = grant.NewView(r.storeRuns, r.servedPacket)
	r.peer.open(a.hub.NewChannel(r.peer.forChannel()))
	return r
}

// Opened implements session.Handler.
func (r *remote) Opened() { r.peer.agent.admit(r.peer) }

// Frame implements session.Handler.
func (r *remote) Frame(t wire.FrameType, call session.Call, body []byte) error {
	if t == wire.Nudge { // before the decoder, which is allocated
		r.peer.channel.Attend()
		return nil
	}
	d := wire.Decode(body)
	switch t {
	case wire.Notify:
		if number := d.U64(); d.Err() == nil {
			return r.notified(number, d.Rest())
		}
	case wire.Credit:
		r.peer.credit.Give(d.I64())
	case wire.Lookup:
		key, err := r.peer.agent.regions.Lookup(string(body[:min(len(body), wire.MaxRegionName+1)]))
		var reply wire.Encoder
		reply.Key(key)
		r.session.Reply(call, err, reply)
	case wire.Resolve:
		r.exports.Resolve(call, d.Keys())
	case wire.Revoke:
		r.imports.Revoke(wire.Handle(d.U64()))
	case wire.Expose:
		return r.expose(call, d.U8(), d.Handles())
	case wire.Released:
		r.exports.Released(wire.Handle(d.U64()))
	case wire.OpenRun:
		if opening := d.Opening(); d.Err() == nil {
			return r.storeRuns.Open(call, opening)
		}
	case wire.EndRun:
		r.storeRuns.End(call, d.U64(), d.Bool())
	case wire.FenceLane:
		return r.servers.fence(d.U64(), func() { r.session.Reply(call, nil, nil) })
	case wire.OpenLink:
		if after := d.U64(); d.Err() == nil {
			return r.linker.asked(call, after)
		}
	default:
		return wire.Malformed("a frame of the unknown type %d", t)
	}
	return d.Err()
}

// Beat implements session.Handler.
func (r *remote) Beat() {
	if time.Since(r.rested) >= time.Second {
		r.rested = time.Now()
		r.peer.channel.Rest()
		r.linker.watchIfUnheard()
	}
}

// Deliver implements session.Handler.
func (r *remote) Deliver(ctx context.Context) { r.peer.channel.Deliver(ctx) }

// Ended implements session.Handler.
func (r *remote) Ended(cause error) {
	r.peer.agent.forget(r.peer)
	r.servers.stop()
	r.servers.fencePumps()
	r.exposing.Close()
	r.exports.Close()
	if r.paths != nil {
		r.peer.agent.nics.sessions.Add(-1)
	}
	r.groups.close(cause)
	r.rails.workers.Close()
	r.servers.close()
	r.storeRuns.Close()
	<-r.peer.idle
	r.imports.Close(cause)
	r.linker.close()
	r.peer.agent.retire(r.peer)
}
