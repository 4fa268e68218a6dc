//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/ferry/ferry"
)

type region struct {
	*ferry.Region
	patience time.Duration
	// file is the copy of an adopted descriptor.
	file *os.File
}

func (a *agent) own(r *ferry.Region) *region { return &region{Region: r, patience: a.peerTimeout} }

func (r *region) revoke(ctx context.Context) error {
	patient, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	err := r.Revoke(patient)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w (%w after %v)", err, ferry.ErrBusy, r.patience)
	}
	return err
}

func (r *region) close() error {
	if err := r.revoke(context.Background()); err != nil {
		return err
	}
	if r.file != nil {
		r.file.Close()
	}
	// Freeing a GPU's memory waits for its work, and goes on after this has given up.
	patient, cancel := context.WithTimeout(context.Background(), r.patience)
	defer cancel()
	return r.Close(patient)
}

func regionOptions(o *C.ferry_region_options) *ferry.RegionOptions {
	o = orZero(o)
	const huge = C.FERRY_HUGE_NEVER | C.FERRY_HUGE_REQUIRE
	checkKnown(o.flags, C.FERRY_SYMMETRIC|C.FERRY_FIXED|C.FERRY_LAZY|C.FERRY_PREFAULT|C.FERRY_LOCK|huge, o.reserved[:])
	if o.prot >= 2*C.FERRY_REMOTE_WRITE {
		refuse(ferry.ErrInvalid, "%#x is no set of rights", uint32(o.prot))
	}
	return &ferry.RegionOptions{
		Name: C.GoString(o.name), Prot: ferry.Prot(o.prot), Address: uintptr(o.address),
		Symmetric: o.flags&C.FERRY_SYMMETRIC != 0, Fixed: o.flags&C.FERRY_FIXED != 0, Lazy: o.flags&C.FERRY_LAZY != 0,
		Prefault: o.flags&C.FERRY_PREFAULT != 0, Lock: o.flags&C.FERRY_LOCK != 0,
		Huge: ferry.HugePages((o.flags & huge) / C.FERRY_HUGE_NEVER), // both flags together are none that the core takes
	}
}

//export goferry_alloc
func goferry_alloc(h C.ferry_agent, size C.int64_t, o *C.ferry_region_options, out *C.ferry_region, memory *unsafe.Pointer) C.ferry_status {
	return guard(func() error {
		a, out, memory := agentOf(h), need(out, "region"), need(memory, "memory")
		r, err := a.Alloc(int64(size), regionOptions(o))
		if err != nil {
			return err
		}
		if *memory = nil; size > 0 {
			*memory = unsafe.Pointer(&r.Bytes()[0])
		}
		return give(out, a.own(r), nil)
	})
}

//export goferry_register
func goferry_register(h C.ferry_agent, memory unsafe.Pointer, size C.int64_t, o *C.ferry_region_options, out *C.ferry_region) C.ferry_status {
	return guard(func() error {
		a, out := agentOf(h), need(out, "region")
		r, err := a.Register(array((*byte)(memory), C.size_t(size), "the memory"), regionOptions(o))
		return give(out, a.own(r), err)
	})
}

//export goferry_region_key
func goferry_region_key(h C.ferry_region, out *C.ferry_key) C.ferry_status {
	return guard(func() error { return giveKey(out, get[*region](h, "region").Key(), nil) })
}

//export goferry_region_revoke
func goferry_region_revoke(h C.ferry_region, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		revoked := get[*region](h, "region")
		now, cancel := context.WithCancel(ctx)
		if cancel(); revoked.Revoke(now) == nil {
			return nil, nil
		}
		return func() error { return revoked.revoke(ctx) }, nil
	})
}
