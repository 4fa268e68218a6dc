//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"unsafe"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
)

// CUDA's pointers and handles cross as numbers: a default stream is 1 or 2, and Go dies of such a pointer.

//export goferry_alloc_gpu
func goferry_alloc_gpu(h C.ferry_agent, device C.int, size C.int64_t, o *C.ferry_region_options, out *C.ferry_region, memory *C.uintptr_t) C.ferry_status {
	return guard(func() error {
		a, out, memory := agentOf(h), need(out, "region"), need(memory, "memory")
		r, err := a.AllocGPU(int(device), int64(size), regionOptions(o))
		if err != nil {
			return err
		}
		pointer, _, _ := r.GPU()
		*memory = C.uintptr_t(pointer)
		return give(out, a.own(r), nil)
	})
}

//export goferry_register_gpu
func goferry_register_gpu(h C.ferry_agent, memory C.uintptr_t, size C.int64_t, o *C.ferry_region_options, out *C.ferry_region) C.ferry_status {
	return guard(func() error {
		a, out := agentOf(h), need(out, "region")
		r, err := a.RegisterGPU(uintptr(memory), int64(size), regionOptions(o))
		return give(out, a.own(r), err)
	})
}

//export goferry_region_gpu
func goferry_region_gpu(h C.ferry_region, memory *C.uintptr_t, device *C.int) C.ferry_status {
	return guard(func() error {
		r, memory, device := get[*region](h, "region"), need(memory, "memory"), need(device, "device")
		pointer, ordinal, ok := r.GPU()
		if !ok {
			refuse(ferry.ErrNotFound, "the region is on no GPU, or has been revoked")
		}
		*memory, *device = C.uintptr_t(pointer), C.int(ordinal)
		return nil
	})
}

//export goferry_post_after
func goferry_post_after(h C.ferry_transfer, kind C.int, work C.uintptr_t, notification unsafe.Pointer, length C.size_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		return post(ctx, h, workOf(kind, uintptr(work)), buffer(notification, length, "the notification"))
	})
}

func workOf(kind C.int, handle uintptr) ferry.GPUWork {
	if kind == C.FERRY_CUDA_EVENT {
		return cuda.Event(handle)
	}
	if kind != C.FERRY_CUDA_STREAM {
		refuse(ferry.ErrInvalid, "%d is neither FERRY_CUDA_STREAM nor FERRY_CUDA_EVENT", int(kind))
	}
	return cuda.Stream(handle)
}
