// Package object makes regions of the objects in a bucket of S3, Google Cloud Storage or Azure.
//
// A READ is parallel ranged requests for one version of the object. A WRITE replaces the whole
// object or leaves the old one. Errors are of type [*ferry.Error]. docs/objects.md is the manual.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"unicode/utf8"

	"gocloud.dev/blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/storage/object/internal/service"
)

const (
	defaultDepth, mostDepth = 16, 256
	mostKeyBytes            = 1024
	mostWriteBytes          = 5 << 40
)

// A Provider has what is particular to one kind of object store. Only packages s3, gcs and azure can
// make one.
type Provider interface{ service.Provider }

// A Bucket opens objects as regions. It is safe for concurrent use, by any number of agents.
type Bucket struct {
	_ struct{}

	blob    *blob.Bucket
	service service.Service
	// reads holds a token for each GET under way.
	reads   chan struct{}
	buffers *buffers
	aborts  aborts
	closed  atomic.Bool
}

// New wraps a bucket of the provider's kind. It sends no request.
func New(bucket *blob.Bucket, provider Provider) (*Bucket, error) {
	s := service.Of(provider)
	if err := checkKind(bucket, s); err != nil {
		return nil, wrap("open bucket", err)
	}
	return &Bucket{blob: bucket, service: s, reads: make(chan struct{}, mostDepth), buffers: newBuffers()}, nil
}

func checkKind(bucket *blob.Bucket, s service.Service) error {
	switch {
	case bucket == nil:
		return fault.New(ferry.ErrInvalid, "the bucket is nil")
	case s == nil:
		return fault.New(ferry.ErrInvalid, "no provider: take one from package s3, gcs or azure")
	case !s.Serves(bucket):
		return fault.New(ferry.ErrInvalid, "the provider is for %s, and the bucket is of another kind", s.Name())
	}
	return nil
}

// Options are for [Bucket.Open]. nil means the defaults.
type Options struct {
	_ struct{}

	// Region gives the name and the rights. Its options about memory don't apply.
	Region ferry.RegionOptions
	// Size is the size of the region's key. Zero means the object's present size, which costs a
	// request. Otherwise Open sends none, and the object need not exist.
	Size int64
	// AnyLength lets a WRITE cover [0, n) for any n from 1 to Size, and the object is then n bytes long.
	// Without it a WRITE must cover [0, Size).
	AnyLength bool
	// Depth is how many requests a transfer has going at once. The default is 16, and the limit 256.
	Depth int
}

// Open makes a region of an object. The region holds no connection and no version: each run of a
// transfer meets the object as it is then.
func (b *Bucket) Open(ctx context.Context, agent *ferry.Agent, key string, opts *Options) (*ferry.Region, error) {
	opts = cmp.Or(opts, &Options{})
	if err := cmp.Or(b.check(ctx), checkKey(key), opts.check(agent)); err != nil {
		return nil, wrap("open object", named(key, err))
	}
	s := &store{bucket: b, key: key, size: opts.Size, anyLength: opts.AnyLength, depth: cmp.Or(opts.Depth, defaultDepth)}
	if s.size == 0 {
		attributes, err := b.blob.Attributes(ctx, key)
		if err != nil {
			return nil, wrap("open object", named(key, b.explainRead(ctx, err)))
		}
		s.size = attributes.Size
	}
	region, err := agent.RegisterStore(s, s.size, &opts.Region)
	if refused, ok := errors.AsType[*ferry.Error](err); ok {
		err = refused.Err
	}
	return region, wrap("open object", named(key, err))
}

// Close refuses further runs, and waits up to 5 s for the server to discard the uploads of failed
// WRITEs. Its error names those that may be left. It closes neither regions nor the blob.Bucket.
func (b *Bucket) Close() error {
	b.closed.Store(true)
	return wrap("close bucket", b.aborts.wait())
}

func (b *Bucket) check(ctx context.Context) error {
	switch {
	case ctx == nil:
		return fault.ErrNilContext
	case b == nil || b.blob == nil:
		return fault.New(ferry.ErrInvalid, "the bucket is not from object.New")
	case b.closed.Load():
		return fault.New(ferry.ErrClosed, "the bucket has been closed")
	}
	return ctx.Err()
}

func (o *Options) check(agent *ferry.Agent) error {
	switch {
	case agent == nil:
		return fault.New(ferry.ErrInvalid, "the agent is nil")
	case o.Size < 0:
		return fault.New(ferry.ErrInvalid, "the size %d is negative", o.Size)
	case o.Depth < 0:
		return fault.New(ferry.ErrInvalid, "the depth %d is negative", o.Depth)
	case o.Depth > mostDepth:
		return fault.New(ferry.ErrLimit, "the depth %d is over %d", o.Depth, mostDepth)
	}
	return nil
}

func checkKey(key string) error {
	switch {
	case key == "":
		return fault.New(ferry.ErrInvalid, "the key is empty")
	case len(key) > mostKeyBytes:
		return fault.New(ferry.ErrLimit, "the key has %d bytes, and may have %d", len(key), mostKeyBytes)
	case !utf8.ValidString(key):
		return fault.New(ferry.ErrInvalid, "the key is not UTF-8")
	}
	return nil
}

func wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &ferry.Error{Op: op, Block: -1, Err: err}
}

// named puts the key in front of an error, unless that is nil.
func named(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("object %.*q: %w", mostKeyBytes, key, err)
}
