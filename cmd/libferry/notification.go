//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"unsafe"

	"github.com/ferry/ferry"
)

func giveNotification(out *C.ferry_notification, n ferry.Notification, err error) error {
	if err == nil {
		*out = C.ferry_notification{from: peerHandle(n.From), data: C.CBytes(n.Data), length: C.size_t(len(n.Data))}
	}
	return err
}

//export ferry_go_notify
func ferry_go_notify(h C.ferry_peer, data unsafe.Pointer, length C.size_t, r *C.ferry_request) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, data := peerOf(h), buffer(data, length, "the data")
		return func() error { return p.Notify(ctx, data) }, nil
	})
}

//export ferry_go_next_notification
func ferry_go_next_notification(h C.ferry_agent, out *C.ferry_notification, r *C.ferry_request) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		a, out := agentOf(h), need(out, "notification")
		if n, err := a.TryNotification(); !errors.Is(err, ferry.ErrWouldBlock) {
			return nil, giveNotification(out, n, err)
		}
		return func() error {
			n, err := a.NextNotification(ctx)
			return giveNotification(out, n, err)
		}, nil
	})
}

//export ferry_go_try_notification
func ferry_go_try_notification(h C.ferry_agent, out *C.ferry_notification) C.ferry_status {
	return guard(func() error {
		need(out, "notification")
		n, err := agentOf(h).TryNotification()
		return giveNotification(out, n, err)
	})
}
