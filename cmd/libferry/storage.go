//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/s3url"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/storage/file"
	"github.com/ferry/ferry/storage/object"
)

func fileOptions(o *C.ferry_store_options) *file.Options {
	o = orZero(o)
	checkKnown(o.flags, C.FERRY_CREATE|C.FERRY_DIRECT|C.FERRY_NO_IO_URING|C.FERRY_DURABLE, o.reserved[:])
	return &file.Options{
		Region: *regionOptions(&o.region), Size: int64(o.size), Depth: int(o.depth),
		Create: o.flags&C.FERRY_CREATE != 0, Direct: o.flags&C.FERRY_DIRECT != 0,
		NoIOUring: o.flags&C.FERRY_NO_IO_URING != 0, Durable: o.flags&C.FERRY_DURABLE != 0,
	}
}

//export goferry_file_open
func goferry_file_open(h C.ferry_agent, path *C.char, o *C.ferry_store_options, out *C.ferry_region) C.ferry_status {
	return guard(func() error {
		a, out := agentOf(h), need(out, "region")
		r, err := file.Open(a.Agent, needText(path, "the path"), fileOptions(o))
		return give(out, a.own(r), err)
	})
}

//export goferry_file_from_descriptor
func goferry_file_from_descriptor(h C.ferry_agent, descriptor C.int, o *C.ferry_store_options, out *C.ferry_region) C.ferry_status {
	return guard(func() error {
		a, out, opts := agentOf(h), need(out, "region"), fileOptions(o)
		f, err := sys.CopyForeign(int(descriptor))
		if err != nil {
			return fmt.Errorf("ferry: %w: %w", ferry.ErrInvalid, err)
		}
		r, err := file.FromFile(a.Agent, f, opts)
		if err != nil {
			f.Close()
		}
		return give(out, &region{r, a.peerTimeout, f}, err)
	})
}

//export goferry_bucket_open
func goferry_bucket_open(url *C.char, out *C.ferry_bucket, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		url, out := needText(url, "the URL"), need(out, "bucket")
		refreshEnvironment()
		return func() error {
			bucket, err := s3url.Open(ctx, url)
			return give(out, bucket, err)
		}, nil
	})
}

//export goferry_object_open
func goferry_object_open(h C.ferry_agent, in C.ferry_bucket, key *C.char, o *C.ferry_store_options, out *C.ferry_region, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		a, bucket, key, o, out := agentOf(h), get[*s3url.Location](in, "bucket"), needText(key, "the key"), orZero(o), need(out, "region")
		checkKnown(o.flags, C.FERRY_ANY_LENGTH, o.reserved[:])
		opts := &object.Options{Region: *regionOptions(&o.region), Size: int64(o.size), Depth: int(o.depth), AnyLength: o.flags != 0}
		return func() error {
			opened, err := bucket.Objects.Open(ctx, a.Agent, bucket.Prefix+key, opts)
			return give(out, a.own(opened), err)
		}, nil
	})
}

//export goferry_stat
func goferry_stat(in C.ferry_bucket, names **C.char, count C.size_t, out *C.int64_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		stat, prefix := file.Stat, ""
		if in != 0 {
			bucket := get[*s3url.Location](in, "bucket")
			stat, prefix = bucket.Objects.Stat, bucket.Prefix
		}
		var wanted []string
		for _, name := range array(names, count, "names") {
			wanted = append(wanted, prefix+needText(name, "a name"))
		}
		sizes := array(out, count, "sizes")
		return func() error {
			infos, err := stat(ctx, wanted)
			for i, info := range infos {
				if info.Err != nil {
					return info.Err
				}
				if sizes[i] = -1; info.Exists {
					sizes[i] = C.int64_t(info.Size)
				}
			}
			return err
		}, nil
	})
}
