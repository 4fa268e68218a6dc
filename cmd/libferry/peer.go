//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ferry/ferry"
)

// peerAfterlife is how long a session's handle outlasts it. C has no collector that could tell.
const peerAfterlife = time.Minute

var peerHandles = struct {
	sync.Mutex
	of map[*ferry.Peer]C.ferry_peer
}{of: map[*ferry.Peer]C.ferry_peer{}}

func peerHandle(p *ferry.Peer) C.ferry_peer {
	peerHandles.Lock()
	defer peerHandles.Unlock()
	h := peerHandles.of[p]
	if h == 0 {
		h = newHandle(p)
		peerHandles.of[p] = h
		go expire(p, h)
	}
	return h
}

func expire(p *ferry.Peer, h C.ferry_peer) {
	<-p.Done()
	time.Sleep(peerAfterlife)
	peerHandles.Lock()
	defer peerHandles.Unlock()
	delete(peerHandles.of, p)
	handles.Delete(h)
}

func peerOf(h C.ferry_peer) *ferry.Peer { return get[*ferry.Peer](h, "peer") }

//export ferry_go_connect
func ferry_go_connect(h C.ferry_agent, where *C.char, out *C.ferry_peer, r *C.ferry_request) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		a, where, out := agentOf(h), needText(where, "the ticket"), need(out, "peer")
		return func() error {
			p, err := a.Connect(ctx, where)
			if err == nil {
				*out = peerHandle(p)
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
		*need(out, "peer") = peerHandle(p)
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
		return func() error { return p.Flush(ctx) }, nil
	})
}
