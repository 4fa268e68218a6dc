//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// errPending is no failure: the operation goes on.
var errPending = errors.New("pending")

// statuses has ferry's own kinds first, since one may wrap a context's error as its cause.
var statuses = [...]struct {
	kind   error
	status C.ferry_status
}{
	{errPending, C.FERRY_PENDING}, {ferry.ErrWouldBlock, C.FERRY_ERR_WOULD_BLOCK},
	{ferry.ErrPeerLost, C.FERRY_ERR_PEER_LOST}, {ferry.ErrClosed, C.FERRY_ERR_CLOSED}, {ferry.ErrAuth, C.FERRY_ERR_AUTH},
	{ferry.ErrUnreachable, C.FERRY_ERR_UNREACHABLE}, {ferry.ErrStale, C.FERRY_ERR_STALE}, {ferry.ErrNotFound, C.FERRY_ERR_NOT_FOUND},
	{ferry.ErrPermission, C.FERRY_ERR_PERMISSION}, {ferry.ErrOutOfRange, C.FERRY_ERR_OUT_OF_RANGE}, {ferry.ErrLimit, C.FERRY_ERR_LIMIT},
	{ferry.ErrBusy, C.FERRY_ERR_BUSY}, {ferry.ErrTruncated, C.FERRY_ERR_TRUNCATED}, {ferry.ErrInvalid, C.FERRY_ERR_INVALID},
	{context.Canceled, C.FERRY_ERR_CANCELLED},
}

func statusOf(err error) C.ferry_status {
	if err == nil {
		return C.FERRY_OK
	}
	for _, s := range statuses {
		if errors.Is(err, s.kind) {
			return s.status
		}
	}
	return C.FERRY_ERR_OTHER
}

// A refusal is a bad argument. The functions that read arguments panic with one, and contain returns it.
type refusal struct{ error }

func refuse(kind error, format string, args ...any) {
	panic(refusal{fmt.Errorf("ferry: %w", fault.New(kind, format, args...))})
}

// contain keeps every panic on this side of the boundary.
func contain(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause.error
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("ferry: %w: an argument points at %#x, where there is no such memory", ferry.ErrInvalid, cause.Addr())
		default:
			err = fmt.Errorf("ferry: internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// guard is the body of every entry point. It runs on the caller's thread.
func guard(work func() error) C.ferry_status {
	err := contain(work)
	status := statusOf(err)
	if status < 0 {
		setMessage(err)
	}
	return status
}

func setMessage(err error) { C.goferry_set_message(C.CString(err.Error())) }

func need[T any](pointer *T, name string) *T {
	if pointer == nil {
		refuse(ferry.ErrInvalid, "%s is null", name)
	}
	return pointer
}

func orZero[T any](pointer *T) *T {
	if pointer == nil {
		return new(T)
	}
	return pointer
}

func needText(text *C.char, name string) string { return C.GoString(need(text, name)) }

// array is the caller's memory, and no copy.
func array[T any](first *T, count C.size_t, name string) []T {
	if count == 0 {
		return nil
	}
	if uint64(count) > wire.MaxSize>>16/uint64(unsafe.Sizeof(*first)) {
		refuse(ferry.ErrLimit, "%s has a length of %d", name, int64(count))
	}
	return unsafe.Slice(need(first, name), count)
}

// buffer meets a wild pointer here, and not under one of the core's locks.
func buffer(first unsafe.Pointer, length C.size_t, name string) []byte {
	data := array((*byte)(first), length, name)
	if len(data) > 0 {
		touchEnds(data)
	}
	return data
}

//go:noinline
func touchEnds(data []byte) byte { return data[0] ^ data[len(data)-1] }

// checkKnown refuses what a later ferry would give a meaning, and this one would ignore.
func checkKnown(flags, known C.uint32_t, reserved []C.uint64_t) {
	if flags&^known != 0 {
		refuse(ferry.ErrInvalid, "the flags %#x don't apply here", uint32(flags&^known))
	}
	if slices.ContainsFunc(reserved, func(word C.uint64_t) bool { return word != 0 }) {
		refuse(ferry.ErrInvalid, "a reserved field is not zero")
	}
}
