package engine

import (
	"context"
	"sync/atomic"

	"github.com/ferry/ferry/internal/grant"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/wire"
)

// remote is the part of a peer that another agent has. It is its session's Handler.
type remote struct {
	peer    *Peer
	session *session.Session

	// As the initiator. Stores have lanes of their own, so that a slow one doesn't hold up memory.
	imports                 *grant.Imports
	memoryLanes, storeLanes *lane.Group
	lastRun                 atomic.Uint64

	// As the owner.
	exports   *grant.Exports
	storeRuns *grant.StoreRuns
	servers   servers
	// unpaid is the cost of notifications whose credit has not gone back, and read the part of that
	// which the user has taken.
	unpaid, read atomic.Int64
}

func newRemote(a *Agent, s *session.Session) *remote {
	routes := route.Peer{Local: s.Local(), Mine: a.routes, Theirs: route.Set(s.Peer().Routes)}
	r := &remote{peer: newPeer(s.Context(), a, s.Peer().Name, routes), session: s}
	r.peer.remote = r
	r.imports = grant.NewImports(s, routes, &a.mappings)
	r.memoryLanes, r.storeLanes = r.newLanes()
	r.exports = grant.NewExports(s, a.regions)
	r.storeRuns = grant.NewStoreRuns(r.exports)
	return r
}

func (r *remote) ping(ctx context.Context) error { return r.session.Call(ctx, wire.Ping, nil, nil) }

// Frame implements session.Handler.
func (r *remote) Frame(t wire.FrameType, call session.Call, body []byte) error {
	d := wire.Decode(body)
	switch t {
	case wire.Notify:
		return r.notified(body)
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
	case wire.OpenRun:
		if opening := d.Opening(); d.Err() == nil {
			return r.storeRuns.Open(call, opening)
		}
	case wire.EndRun:
		r.storeRuns.End(call, d.U64(), d.Bool())
	case wire.FenceLane:
		return r.servers.fence(d.U64(), func() { r.session.Reply(call, nil, nil) })
	default:
		return wire.Malformed("a frame of the unknown type %d", t)
	}
	return d.Err()
}

// Ended implements session.Handler.
func (r *remote) Ended(cause error) {
	r.peer.agent.forget(r.peer)
	r.servers.stop()
	r.exports.Close()
	r.memoryLanes.Close(cause)
	r.storeLanes.Close(cause)
	r.servers.close()
	r.storeRuns.Close()
	<-r.peer.idle
	r.imports.Close(cause)
}
