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

// A receiver is an agent or a peer.
type receiver interface {
	Recv(ctx context.Context, tag, mask uint64, buf []byte) (ferry.RecvInfo, error)
	TryRecv(tag, mask uint64, buf []byte) (ferry.RecvInfo, error)
	StartRecv(tag, mask uint64, buf []byte) (ferry.RecvInfo, *ferry.Pending, error)
	Probe(ctx context.Context, tag, mask uint64) (ferry.RecvInfo, error)
	TryProbe(tag, mask uint64) (ferry.RecvInfo, error)
}

func receiverOf(h C.ferry_handle) receiver { return get[receiver](h, "agent or peer") }

// giveInfo returns a function, so that it can be given a receive's results.
func giveInfo(ctx context.Context, out *C.ferry_recv_info) func(ferry.RecvInfo, error) error {
	need(out, "info")
	return func(info ferry.RecvInfo, err error) error {
		if err == nil || errors.Is(err, ferry.ErrTruncated) {
			*out = C.ferry_recv_info{from: peerHandle(ctx, info.From), tag: C.uint64_t(info.Tag), length: C.size_t(info.Len)}
		}
		return err
	}
}

//export goferry_send
func goferry_send(h C.ferry_peer, tag C.uint64_t, data unsafe.Pointer, length C.size_t, flags C.uint32_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		checkKnown(flags, C.FERRY_SYNC, nil)
		start := (*ferry.Peer).StartSend
		if flags == C.FERRY_SYNC {
			start = (*ferry.Peer).StartSendSync
		}
		started, err := start(peerOf(h), uint64(tag), buffer(data, length, "the data"))
		if started == nil {
			return nil, err
		}
		return func() error {
			_, err := started.Wait(ctx)
			return err
		}, nil
	})
}

//export goferry_recv
func goferry_recv(h C.ferry_handle, tag, mask C.uint64_t, into unsafe.Pointer, capacity C.size_t, out *C.ferry_recv_info, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		from, buf, received := receiverOf(h), buffer(into, capacity, "the buffer"), giveInfo(ctx, out)
		if r == nil {
			return nil, received(from.Recv(ctx, uint64(tag), uint64(mask), buf))
		}
		info, started, err := from.StartRecv(uint64(tag), uint64(mask), buf)
		if started == nil {
			return nil, received(info, err)
		}
		return func() error { return received(started.Wait(ctx)) }, nil
	})
}

//export goferry_try_recv
func goferry_try_recv(h C.ferry_handle, tag, mask C.uint64_t, into unsafe.Pointer, capacity C.size_t, out *C.ferry_recv_info) C.ferry_status {
	return guard(func() error {
		received := giveInfo(context.Background(), out)
		return received(receiverOf(h).TryRecv(uint64(tag), uint64(mask), buffer(into, capacity, "the buffer")))
	})
}

//export goferry_probe
func goferry_probe(h C.ferry_handle, tag, mask C.uint64_t, out *C.ferry_recv_info, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		from, found := receiverOf(h), giveInfo(ctx, out)
		if info, err := from.TryProbe(uint64(tag), uint64(mask)); !errors.Is(err, ferry.ErrWouldBlock) {
			return nil, found(info, err)
		}
		return func() error { return found(from.Probe(ctx, uint64(tag), uint64(mask))) }, nil
	})
}
