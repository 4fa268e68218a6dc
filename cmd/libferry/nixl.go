//go:build linux

package main

// #include "private.h"
import "C"

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/nixl"
	"github.com/ferry/ferry/internal/settings"
)

type nixlAgent = *nixl.Agent

// nixlMethods are the calls that are rare or small enough for JSON. Each returns an error last.
var nixlMethods = map[string]any{
	"register": nixlAgent.Register, "deregister": nixlAgent.Deregister, "query": nixlAgent.Query, "open_bucket": nixlAgent.OpenBucket,
	"metadata": nixlAgent.Metadata, "partial_metadata": nixlAgent.PartialMetadata,
	"add": nixlAgent.Add, "remove": nixlAgent.Remove, "connect": nixlAgent.Connect,
	"listen": nixlAgent.Listen, "send": nixlAgent.Send, "fetch": nixlAgent.Fetch, "invalidate": nixlAgent.Invalidate,
	"notify": nixlAgent.Notify, "notifications": nixlAgent.Notifications,
	"outcome": (*nixl.Transfer).Outcome, "report": (*nixl.Transfer).Report,
}

func guardNixl(work func() error) C.ferry_status {
	err := contain(work)
	if err == errPending { //nolint:errorlint // it is bare
		return C.ferry_status(nixl.InProgress)
	}
	if err != nil {
		setMessage(err)
	}
	return C.ferry_status(nixl.StatusOf(err))
}

//export goferry_private_nixl_new
func goferry_private_nixl_new(name, devices *C.char, unread *C.int32_t, out *C.ferry_handle) C.ferry_status {
	return guardNixl(func() error {
		refreshEnvironment()
		chosen := settings.Or(C.GoString(devices), "UCX_NET_DEVICES")
		cfg, err := configure(settings.Typed{Log: cmp.Or(settings.Or("", "FERRY_LOG"), "warn"), RDMA: settings.FromUCX(chosen)})
		if err != nil {
			return err
		}
		cfg.Name = C.GoString(name)
		a, err := nixl.New(nixl.Config{
			Config: cfg, Devices: chosen,
			New: func(cfg ferry.Config) (*ferry.Agent, error) { return startAgent(cfg, "") },
			Unread: func(some bool) {
				var word int32
				if some {
					word = 1
				}
				atomic.StoreInt32((*int32)(unread), word)
			},
		})
		return give(out, a, err)
	})
}

//export goferry_private_nixl_call
func goferry_private_nixl_call(h C.ferry_handle, call *C.char, out **C.char) C.ferry_status {
	return guardNixl(func() error {
		var parts []json.RawMessage
		var name string
		if err := json.Unmarshal([]byte(C.GoString(call)), &parts); err != nil {
			return err
		}
		if err := json.Unmarshal(parts[0], &name); err != nil {
			return err
		}
		if name == "open_bucket" || name == "send" || name == "fetch" || name == "invalidate" {
			refreshEnvironment()
		}
		method := reflect.ValueOf(nixlMethods[name])
		args := []reflect.Value{reflect.ValueOf(get[any](h, "agent or transfer"))}
		for i, part := range parts[1:] {
			arg := reflect.New(method.Type().In(i + 1))
			if err := json.Unmarshal(part, arg.Interface()); err != nil {
				return fmt.Errorf("%w: %w", ferry.ErrInvalid, err)
			}
			args = append(args, arg.Elem())
		}
		results := method.Call(args)
		if err, failed := results[len(results)-1].Interface().(error); failed {
			return err
		}
		return giveJSON(out, results[0].Interface())
	})
}

//export goferry_private_nixl_prepare
func goferry_private_nixl_prepare(h C.ferry_handle, name *C.char, kind C.int, rows *C.uint64_t, count, width C.size_t, warm C.int, out *C.ferry_handle) C.ferry_status {
	return guardNixl(func() error {
		var runs []nixl.Run
		if width == 5 {
			runs = array((*nixl.Run)(unsafe.Pointer(rows)), count, "the rows")
		} else {
			runs = nixl.Compress(array((*uint64)(unsafe.Pointer(rows)), 3*count, "the rows"))
		}
		list, err := get[nixlAgent](h, "agent").Prepare(C.GoString(name), nixl.Kind(kind), runs)
		if err == nil && warm != 0 {
			list.Warm()
		}
		return give(out, list, err)
	})
}

func nixlSide(b *C.ferry_blocks) nixl.Side {
	return nixl.Side{List: get[*nixl.List](b.list, "list"), All: b.index_size == 0, Index: array((*int32)(b.index), b.count, "the index")}
}

//export goferry_private_nixl_transfer
func goferry_private_nixl_transfer(op C.int, local, remote *C.ferry_blocks, notification unsafe.Pointer, length C.size_t, status *C.int32_t, out *C.ferry_handle) C.ferry_status {
	return guardNixl(func() error {
		t, err := nixl.NewTransfer(opOf(op), nixlSide(local), nixlSide(remote), buffer(notification, length, "the notification"),
			func(s nixl.Status) { atomic.StoreInt32((*int32)(status), int32(s)) })
		return give(out, t, err)
	})
}

//export goferry_private_nixl_post
func goferry_private_nixl_post(h C.ferry_handle, notification unsafe.Pointer, length C.size_t) C.ferry_status {
	return guardNixl(func() error {
		ended, err := get[*nixl.Transfer](h, "transfer").Post(buffer(notification, length, "the notification"))
		if !ended {
			return errPending
		}
		return err
	})
}
