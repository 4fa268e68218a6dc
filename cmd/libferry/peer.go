//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/ferry/ferry"
)

// peerAfterlife is the least time for which a session's handle outlasts it. C has no collector that
// could tell. Afterwards it lasts while an unread message, a transfer or an operation refers to the peer.
const peerAfterlife = time.Minute

type weakPeer = weak.Pointer[ferry.Peer]

var peerHandles = struct {
	sync.Mutex
	of map[weakPeer]C.ferry_peer
}{of: map[weakPeer]C.ferry_peer{}}

// peerHandle ties the peer to the pending operation whose context it is given.
func peerHandle(ctx context.Context, p *ferry.Peer) C.ferry_peer {
	if r, ok := ctx.(*pending); ok {
		r.peer = p
	}
	peerHandles.Lock()
	defer peerHandles.Unlock()
	key := weak.Make(p)
	if peerHandles.of[key] == 0 {
		peerHandles.of[key] = newHandle(key)
		runtime.AddCleanup(p, forgetPeer, key)
		go func() {
			<-p.Done()
			time.Sleep(peerAfterlife)
			runtime.KeepAlive(p)
		}()
	}
	return peerHandles.of[key]
}

func forgetPeer(key weakPeer) {
	peerHandles.Lock()
	defer peerHandles.Unlock()
	handles.Delete(peerHandles.of[key])
	delete(peerHandles.of, key)
}

func peerOf(h C.ferry_peer) *ferry.Peer { return get[*ferry.Peer](h, "peer") }

//export goferry_connect
func goferry_connect(h C.ferry_agent, where *C.char, out *C.ferry_peer, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		a, where, out := agentOf(h), needText(where, "the ticket"), need(out, "peer")
		return func() error {
			p, err := a.Connect(ctx, where)
			if err == nil {
				*out = peerHandle(ctx, p)
			}
			return err
		}, nil
	})
}

//export goferry_agent_peer
func goferry_agent_peer(h C.ferry_agent, name *C.char, out *C.ferry_peer) C.ferry_status {
	return guard(func() error {
		p, found := agentOf(h).Peer(needText(name, "the name"))
		if !found {
			return fmt.Errorf("ferry: %w: no live peer is named %q", ferry.ErrNotFound, C.GoString(name))
		}
		*need(out, "peer") = peerHandle(context.Background(), p)
		return nil
	})
}

//export goferry_agent_self
func goferry_agent_self(h C.ferry_agent, out *C.ferry_peer) C.ferry_status {
	return guard(func() error {
		*need(out, "peer") = peerHandle(context.Background(), agentOf(h).Self())
		return nil
	})
}

//export goferry_peer_error
func goferry_peer_error(h C.ferry_peer) C.ferry_status {
	return guard(func() error { return peerOf(h).Err() })
}

//export goferry_peer_watch
func goferry_peer_watch(h C.ferry_peer, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p := peerOf(h)
		return func() error {
			select {
			case <-p.Done():
				return p.Err()
			case <-ctx.Done():
				return ctx.Err()
			}
		}, nil
	})
}

//export goferry_peer_close
func goferry_peer_close(h C.ferry_peer, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) { return abandonable(ctx, peerOf(h).Close) })
}

//export goferry_flush
func goferry_flush(h C.ferry_peer, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p := peerOf(h)
		backlog := backlogOf(p)
		return func() error {
			if err := awaitBacklog(ctx, backlog); err != nil {
				return err
			}
			return p.Flush(ctx)
		}, nil
	})
}
