//go:build linux

package main

// #include "private.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
)

// events is a queue of ended operations, with an eventfd whose count is 1 while it has any.
type events struct {
	mu    sync.Mutex
	fd    int
	ended []C.ferry_handle
}

func (e *events) put(h C.ferry_handle) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended = append(e.ended, h); len(e.ended) == 1 && e.fd >= 0 {
		_, _ = unix.Write(e.fd, binary.NativeEndian.AppendUint64(nil, 1))
	}
}

func (e *events) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	fd := e.fd
	e.fd = -1
	return unix.Close(fd)
}

//export goferry_events_new
func goferry_events_new(out *C.ferry_events, descriptor *C.int) C.ferry_status {
	return guard(func() error {
		need(out, "events")
		need(descriptor, "descriptor")
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
		if err != nil {
			return fmt.Errorf("ferry: %w: eventfd: %w", ferry.ErrLimit, err)
		}
		*out, *descriptor = newHandle(&events{fd: fd}), C.int(fd)
		return nil
	})
}

//export goferry_events_add
func goferry_events_add(queue C.ferry_events, h C.ferry_handle) C.ferry_status {
	return guard(func() error {
		e := get[*events](queue, "queue of events")
		get[*pending](h, "pending operation").afterEnd(func() { e.put(h) })
		return nil
	})
}

//export goferry_events_next
func goferry_events_next(queue C.ferry_events, out *C.ferry_handle) C.ferry_status {
	return guard(func() error {
		e := get[*events](queue, "queue of events")
		e.mu.Lock()
		defer e.mu.Unlock()
		if need(out, "pending operation"); len(e.ended) == 0 {
			return ferry.ErrWouldBlock
		}
		if *out, e.ended = e.ended[0], e.ended[1:]; len(e.ended) == 0 {
			_, _ = unix.Read(e.fd, make([]byte, 8))
		}
		return nil
	})
}
