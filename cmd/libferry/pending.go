//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ferry/ferry"
)

// A pending is an operation that goes on in a goroutine, and its context.
type pending struct {
	context.Context
	cancel context.CancelFunc
	// peer keeps the handle among the outputs good.
	peer *ferry.Peer
	// ended closes once outcome is set, and the caller's memory is touched no more.
	ended   chan struct{}
	outcome error
	// mu is held from the change of the caller's status until the followers have been told, so that
	// ferry_wait never lags behind that status.
	mu        sync.Mutex
	followers []func()
}

// An operation does what needs no wait. Unless that was all, it returns the rest.
type operation func(ctx context.Context) (rest func() error, err error)

// begin is guard for an entry point that can wait.
func begin(out *C.ferry_pending, op operation) C.ferry_status {
	status := guard(func() error {
		if out != nil {
			return start(out, op)
		}
		rest, err := op(context.Background())
		if rest == nil {
			return err
		}
		return rest()
	})
	if out != nil && status != C.FERRY_PENDING && contain(func() error { out.handle, out.status = 0, status; return nil }) != nil {
		return C.FERRY_ERR_INVALID
	}
	return status
}

func start(out *C.ferry_pending, op operation) error {
	out.handle, out.status = 0, C.FERRY_PENDING
	ctx, cancel := context.WithCancel(context.Background())
	r := &pending{Context: ctx, cancel: cancel}
	rest, err := op(r)
	if rest == nil {
		cancel()
		return err
	}
	r.ended = make(chan struct{})
	out.handle = newHandle(r)
	go func() {
		defer cancel()
		r.outcome = contain(rest)
		r.mu.Lock()
		defer r.mu.Unlock()
		atomic.StoreInt32((*int32)(unsafe.Pointer(&out.status)), int32(statusOf(r.outcome)))
		close(r.ended)
		for _, follow := range r.followers {
			follow()
		}
	}()
	return errPending
}

// abandonable is for work that takes no context, and touches no memory of the caller's.
func abandonable(ctx context.Context, work func() error) (func() error, error) {
	outcome := make(chan error, 1)
	go func() { outcome <- contain(work) }()
	return func() error {
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, nil
}

func (r *pending) afterEnd(follow func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.ended:
		follow()
	default:
		r.followers = append(r.followers, follow)
	}
}

// Close cancels the operation and waits.
func (r *pending) Close() error {
	r.cancel()
	<-r.ended
	return nil
}

//export goferry_wait
func goferry_wait(h C.ferry_handle, timeout C.int64_t) C.ferry_status {
	return guard(func() error {
		r := get[*pending](h, "pending operation")
		var expired <-chan time.Time
		if timeout >= 0 {
			expired = time.After(time.Duration(timeout))
		}
		select {
		case <-r.ended:
		case <-expired:
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		select {
		case <-r.ended:
			return r.outcome
		default:
			return errPending
		}
	})
}

//export goferry_cancel
func goferry_cancel(h C.ferry_handle) C.ferry_status {
	return guard(func() error {
		r := get[*pending](h, "pending operation")
		r.Close()
		return r.outcome
	})
}
