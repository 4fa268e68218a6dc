// Package service says what package object needs of an object store, beyond what blob offers.
package service

import (
	"context"
	"fmt"

	"gocloud.dev/blob"
)

// A Service is one kind of object store.
type Service interface {
	// Name is for messages.
	Name() string
	// Serves says whether the bucket is of this kind.
	Serves(bucket *blob.Bucket) bool
	// ReadContext adds to a GET what only its context can carry.
	ReadContext(ctx context.Context) context.Context
	// BeforeRead prepares a ranged GET. Unless version is empty, the GET must fail on any other.
	BeforeRead(as func(any) bool, version string) error
	// Answer says what the server is sending.
	Answer(r *blob.Reader) Answer
	// Refusal returns the server's reason within err, or the zero value if there is none.
	Refusal(err error) Refusal

	// Parts cuts an object into parts of partBytes, of which up to parallel may be sent at once.
	Parts(size int64, depth int) (partBytes int64, parallel int)
	// Put replaces an object of one part.
	Put(ctx context.Context, bucket *blob.Bucket, key string, data []byte) error
	// Begin starts to replace a larger object. ctx outlives the upload.
	Begin(ctx context.Context, bucket *blob.Bucket, key string, size int64, depth int) (Upload, error)
}

// ContentType is that of every object written. Naming one keeps blob from guessing.
const ContentType = "application/octet-stream"

// PartBytes is the usual size of a part, and the least.
const PartBytes = 8 << 20

// ScaledPart is the smallest multiple of PartBytes that cuts size into at most mostParts.
func ScaledPart(size, mostParts int64) int64 {
	return ((size-1)/(mostParts*PartBytes) + 1) * PartBytes
}

// An Upload is a new version of an object, which nobody sees before Complete.
type Upload interface {
	// Send stores a part, counted from 0. After it returns nil, data may be reused.
	Send(ctx context.Context, index int, data []byte) error
	// Complete follows the last Send. Once sending has ended, it must start no further request.
	Complete(ctx, sending context.Context) error
	// Abort discards the parts, also after a failed Complete.
	Abort(ctx context.Context) error
}

// Answer describes the answer to a ranged GET.
type Answer struct {
	// Version differs between any two contents of a key. It is empty if the server names none.
	Version string
	// Offset is where in the object the body starts.
	Offset int64
}

// RangeStart reads a Content-Range header. Without one, a body starts at 0.
func RangeStart(header string) (offset int64) {
	if _, err := fmt.Sscanf(header, "bytes %d-", &offset); err != nil && header != "" {
		return -1
	}
	return offset
}

// Refusal is a server's answer to a request that failed.
type Refusal struct {
	// Status is the HTTP status that best fits the reason.
	Status int
	// Reason is in the server's words.
	Reason string
}

// A Provider carries a Service through the public API, and shows users none of it.
type Provider interface{ unwrap() Service }

type wrapped struct{ service Service }

func (w wrapped) unwrap() Service { return w.service }

// Provide wraps a service.
func Provide(s Service) Provider { return wrapped{s} }

// Of unwraps one. It keeps nil.
func Of(p Provider) Service {
	if p == nil {
		return nil
	}
	return p.unwrap()
}
