//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ferry/ferry"
)

func giveNotification(ctx context.Context, out *C.ferry_notification, n ferry.Notification, err error) error {
	if err == nil {
		*out = C.ferry_notification{from: peerHandle(ctx, n.From), data: C.CBytes(n.Data), length: C.size_t(len(n.Data))}
	}
	return err
}

// backlogs has, for each peer whose inbox is full, a channel that closes after the last notification that waits.
var backlogs = struct {
	sync.Mutex
	last map[*ferry.Peer]chan struct{}
}{last: map[*ferry.Peer]chan struct{}{}}

func awaitBacklog(ctx context.Context, last <-chan struct{}) error {
	if last == nil {
		return nil
	}
	select {
	case <-last:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("ferry: behind earlier notifications: %w", ctx.Err())
	}
}

func backlogOf(p *ferry.Peer) <-chan struct{} {
	backlogs.Lock()
	defer backlogs.Unlock()
	return backlogs.last[p]
}

func endTurn(p *ferry.Peer, previous <-chan struct{}, turn chan struct{}) {
	_ = awaitBacklog(context.Background(), previous)
	backlogs.Lock()
	defer backlogs.Unlock()
	if close(turn); backlogs.last[p] == turn {
		delete(backlogs.last, p)
	}
}

//export goferry_notify
func goferry_notify(h C.ferry_peer, data unsafe.Pointer, length C.size_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, data := peerOf(h), buffer(data, length, "the data")
		backlogs.Lock()
		defer backlogs.Unlock()
		previous := backlogs.last[p]
		if previous == nil {
			if err := p.TryNotify(data); !errors.Is(err, ferry.ErrWouldBlock) {
				return nil, err
			}
		}
		turn := make(chan struct{})
		backlogs.last[p] = turn
		return func() error {
			defer func() { go endTurn(p, previous, turn) }()
			if err := awaitBacklog(ctx, previous); err != nil {
				return err
			}
			return p.Notify(ctx, data)
		}, nil
	})
}

//export goferry_next_notification
func goferry_next_notification(h C.ferry_agent, out *C.ferry_notification, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		a, out := agentOf(h), need(out, "notification")
		if n, err := a.TryNotification(); !errors.Is(err, ferry.ErrWouldBlock) {
			return nil, giveNotification(ctx, out, n, err)
		}
		return func() error {
			n, err := a.NextNotification(ctx)
			return giveNotification(ctx, out, n, err)
		}, nil
	})
}

//export goferry_try_notification
func goferry_try_notification(h C.ferry_agent, out *C.ferry_notification) C.ferry_status {
	return guard(func() error {
		need(out, "notification")
		n, err := agentOf(h).TryNotification()
		return giveNotification(context.Background(), out, n, err)
	})
}
