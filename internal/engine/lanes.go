package engine

import (
	"context"
	"errors"
	"net"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/transport/tcp"
	"github.com/ferry/ferry/internal/wire"
)

// laneTries is how often a connection may break, or fail to open, before a run fails.
const laneTries = 4

func (r *remote) newLanes() (memory, store *lane.Group) {
	threads := r.peer.agent.cfg.CopyThreads
	shape := lane.Shape{Stripes: min(max(threads, 2), 16), Window: 16 << 20, Slots: 256, Tries: laneTries}
	if r.peer.routes.Allows(route.Ring) {
		// A ring keeps a thread busy on each side.
		shape.Stripes = min(max(threads/2, 1), 16)
	}
	// A store must see each piece once, so its chunks are not sent again. The runs' own depth is the
	// window: stalled chunks never take more than the half at which the lane's would reopen.
	forStores := lane.Shape{Stripes: shape.Stripes, Window: 2 * lane.MaxStaged * wire.MaxChunkBytes, Slots: 2 * lane.MaxStaged, Tries: 1}
	pacer := r.peer.agent.copiers.Pacer()
	return lane.NewGroup(r, shape, pacer), lane.NewGroup(r, forStores, pacer)
}

// Open implements lane.Dialler.
func (r *remote) Open() (pipe transport.Pipe, id uint64, err error) {
	for range laneTries {
		if pipe, id, err = r.openPipe(); err == nil {
			return pipe, id, nil
		}
		if lost := r.ping(r.peer.ctx); lost != nil {
			return nil, 0, r.peer.Err()
		}
	}
	if !errors.Is(err, fault.ErrLimit) && !errors.Is(err, fault.ErrUnreachable) {
		err = fault.New(fault.ErrUnreachable, "can't open a lane for the data: %w", err)
	}
	return nil, 0, err
}

func (r *remote) openPipe() (transport.Pipe, uint64, error) {
	kind := wire.StreamLane
	if r.peer.routes.Allows(route.Ring) {
		kind = wire.RingLane
	}
	conn, id, err := r.session.OpenLane(kind)
	if err != nil {
		return nil, 0, err
	}
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return tcp.New(conn), id, nil
	}
	defer context.AfterFunc(r.peer.ctx, func() { conn.Close() })()
	pipe, err := shm.OfferPipe(unix)
	if err != nil {
		return nil, 0, err
	}
	return pipe, id, nil
}

// Fence implements lane.Dialler.
func (r *remote) Fence(id uint64) error {
	var request wire.Encoder
	request.U64(id)
	err := r.session.Call(r.peer.ctx, wire.FenceLane, request, nil)
	if err != nil && r.peer.Err() != nil {
		return r.peer.Err()
	}
	return err
}

func (r *remote) lanesFor(stores bool) *lane.Group {
	if stores {
		return r.storeLanes
	}
	return r.memoryLanes
}
