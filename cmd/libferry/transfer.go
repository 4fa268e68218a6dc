//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"sync"
	"unsafe"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/settings"
)

//export goferry_list_new
func goferry_list_new(keys *C.ferry_key, keyCount C.size_t, spans *C.ferry_span, spanCount C.size_t, out *C.ferry_list) C.ferry_status {
	return guard(func() error {
		if need(out, "list"); spanCount > plan.MaxSpans {
			refuse(ferry.ErrLimit, "%d spans, and a list holds at most %d", uint64(spanCount), plan.MaxSpans)
		}
		var parsed []ferry.Key
		for _, key := range array(keys, keyCount, "keys") {
			parsed = append(parsed, keyOf(&key))
		}
		all := make([]ferry.Span, spanCount)
		for i, s := range array(spans, spanCount, "spans") {
			all[i] = ferry.Span{Offset: int64(s.offset), Len: int64(s.length), Stride: int64(s.stride), Count: int64(s.count)}
			if uint64(s.key) < uint64(len(parsed)) {
				all[i].Key = parsed[s.key]
			} else if s.length != 0 {
				refuse(ferry.ErrOutOfRange, "span %d has key number %d, and there are %d", i, int64(s.key), len(parsed))
			}
		}
		list, err := ferry.NewList(all...)
		return give(out, list, err)
	})
}

//export goferry_prepare
func goferry_prepare(h C.ferry_peer, list C.ferry_list, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, list := peerOf(h), get[*ferry.List](list, "list")
		return func() error { return p.Prepare(ctx, list) }, nil
	})
}

func blocksOf(b *C.ferry_blocks, name string) ferry.Blocks {
	checkKnown(0, 0, b.reserved[:])
	list := get[*ferry.List](b.list, name+" list")
	switch uintptr(b.index_size) {
	case 0:
		return list.All()
	case 4:
		return list.Pick32(array((*int32)(b.index), b.count, "the index"))
	case unsafe.Sizeof(int(0)):
		return list.Pick(array((*int)(b.index), b.count, "the index"))
	}
	refuse(ferry.ErrInvalid, "an index_size of %d", uint64(b.index_size))
	return ferry.Blocks{}
}

func opOf(op C.int) ferry.Op {
	if op != C.FERRY_READ && op != C.FERRY_WRITE {
		refuse(ferry.ErrInvalid, "%d is neither FERRY_READ nor FERRY_WRITE", int(op))
	}
	return ferry.Op(op)
}

type transfer struct {
	*ferry.Transfer
	// running is held from a run's notification until its outcome has been read.
	running sync.Mutex
}

//export goferry_transfer_new
func goferry_transfer_new(h C.ferry_peer, r *C.ferry_request, out *C.ferry_transfer) C.ferry_status {
	return guard(func() error {
		need(out, "transfer")
		checkKnown(0, 0, need(r, "the request").reserved[:])
		t, err := peerOf(h).NewTransfer(ferry.Request{
			Op: opOf(r.op), Local: blocksOf(&r.local, "local"), Remote: blocksOf(&r.remote, "remote"), Routes: settings.Split(C.GoString(r.routes)),
		})
		return give(out, &transfer{Transfer: t}, err)
	})
}

//export goferry_post
func goferry_post(h C.ferry_transfer, notification unsafe.Pointer, length C.size_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		return post(ctx, h, nil, buffer(notification, length, "the notification"))
	})
}

// post is the operation of a run. after may be nil.
func post(ctx context.Context, h C.ferry_transfer, after ferry.GPUWork, notification []byte) (rest func() error, err error) {
	t := get[*transfer](h, "transfer")
	if !t.running.TryLock() {
		refuse(ferry.ErrBusy, "the transfer is already running")
	}
	defer func() {
		if rest == nil {
			t.running.Unlock()
		}
	}()
	if t.SetNotify(notification); after == nil {
		err = t.Post(ctx)
	} else {
		err = t.PostAfter(ctx, after)
	}
	if err != nil {
		return nil, err
	}
	if ended, err := t.Poll(); ended {
		return nil, err
	}
	return func() error {
		defer t.running.Unlock()
		return t.Wait()
	}, nil
}
