//go:build linux

package main

// #include "private.h"
import "C"

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry"
)

// A handle's lowest bit marks a peer's, so that one which has expired can be told from a mistake.
var (
	handles    sync.Map
	lastHandle atomic.Uint64
)

func isPeer(h C.ferry_handle) bool { return h&1 == 1 && uint64(h>>1) <= lastHandle.Load() }

func newHandle(value any) C.ferry_handle {
	h := C.ferry_handle(lastHandle.Add(1) << 1)
	if _, peer := value.(weakPeer); peer {
		h |= 1
	}
	handles.Store(h, value)
	return h
}

// give makes a handle, unless there is an error.
func give[T any](out *C.ferry_handle, value T, err error) error {
	if err == nil {
		*out = newHandle(value)
	}
	return err
}

func get[T any](h C.ferry_handle, what string) T {
	value, found := handles.Load(h)
	if peer, weak := value.(weakPeer); weak {
		p := peer.Value()
		if value, found = p, p != nil; !found {
			value = nil
		}
	}
	wanted, right := value.(T)
	switch {
	case right:
	case h == 0:
		refuse(ferry.ErrInvalid, "the handle of the %s is null", what)
	case found:
		refuse(ferry.ErrInvalid, "handle %d is not that of any %s", uint64(h), what)
	case isPeer(h):
		refuse(ferry.ErrPeerLost, "the session of handle %d ended over a minute ago", uint64(h))
	default:
		refuse(ferry.ErrInvalid, "the %s with handle %d has been released, or never was", what, uint64(h))
	}
	return wanted
}

//export goferry_release
func goferry_release(h C.ferry_handle) C.ferry_status {
	return guard(func() (err error) {
		if isPeer(h) {
			refuse(ferry.ErrInvalid, "a peer needs no release; ferry_peer_close ends its session")
		}
		switch value := get[any](h, "object").(type) {
		case *region:
			if err := value.close(); err != nil {
				return err
			}
		case io.Closer:
			if err = value.Close(); errors.Is(err, ferry.ErrBusy) {
				return err
			}
		}
		handles.Delete(h)
		return err
	})
}
