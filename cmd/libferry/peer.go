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
// could tell. Afterwards it lasts while an unread message, a transfer or a request refers to the peer.
const peerAfterlife = time.Minute

type weakPeer = weak.Pointer[ferry.Peer]

var peerHandles = struct {
	sync.Mutex
	of map[weakPeer]C.ferry_peer
}{of: map[weakPeer]C.ferry_peer{}}

// peerHandle ties the peer to the request whose context it is given.
func peerHandle(ctx context.Context, p *ferry.Peer) C.ferry_peer {
	if r, ok := ctx.(*request); ok {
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

//export ferry_go_connect
func ferry_go_connect(h C.ferry_agent, where *C.char, out *C.ferry_peer, r *C.ferry_request) C.ferry_status {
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

//export ferry_go_find_peer
func ferry_go_find_peer(h C.ferry_agent, name *C.char, out *C.ferry_peer) C.ferry_status {
	return guard(func() error {
		p, found := agentOf(h).Self(), true
		if name != nil {
			p, found = agentOf(h).Peer(C.GoString(name))
		}
		if !found {
			return fmt.Errorf("ferry: %w: no live peer is named %q", ferry.ErrNotFound, C.GoString(name))
		}
		*need(out, "peer") = peerHandle(context.Background(), p)
		return nil
	})
}

//export ferry_go_peer_check
func ferry_go_peer_check(h C.ferry_peer) C.ferry_status {
	return guard(func() error { return peerOf(h).Err() })
}

//export ferry_go_peer_await_end
func ferry_go_peer_await_end(h C.ferry_peer, r *C.ferry_request) C.ferry_status {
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

//export ferry_go_peer_close
func ferry_go_peer_close(h C.ferry_peer, r *C.ferry_request) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) { return abandonable(ctx, peerOf(h).Close) })
}

//export ferry_go_flush
func ferry_go_flush(h C.ferry_peer, r *C.ferry_request) C.ferry_status {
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
