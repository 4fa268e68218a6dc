// Package gcs is package object's provider for Google Cloud Storage.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/internal/service"
)

// Provider is for a bucket from gocloud.dev/blob/gcsblob.
func Provider() object.Provider { return service.Provide(provider{chunks}) }

type provider struct{ service.Streamed }

// chunks go one at a time, so larger objects get larger ones.
func chunks(size int64, _ int) (bufferBytes, buffers int) {
	return int(min(service.ScaledPart(size, 16), 64<<20)), 1
}

func (provider) Name() string { return "Google Cloud Storage" }

func (provider) Serves(bucket *blob.Bucket) bool { return bucket.As(new(*storage.Client)) }

func (provider) ReadContext(ctx context.Context) context.Context { return ctx }

func (provider) BeforeRead(as func(any) bool, version string) error {
	var handle **storage.ObjectHandle
	if !as(&handle) {
		return errors.New("gcsblob does not show its object's handle")
	}
	// The server would otherwise unpack an object with Content-Encoding: gzip, and ignore the range.
	*handle = (*handle).ReadCompressed(true)
	if version == "" {
		return nil
	}
	generation, err := strconv.ParseInt(version, 10, 64)
	*handle = (*handle).If(storage.Conditions{GenerationMatch: generation})
	return err
}

func (provider) Answer(r *blob.Reader) (answer service.Answer) {
	var reader *storage.Reader
	if r.As(&reader) && reader.Attrs.Generation != 0 {
		answer.Version = strconv.FormatInt(reader.Attrs.Generation, 10)
	}
	answer.Offset = reader.Attrs.StartOffset
	return answer
}

// statuses are for a client that speaks gRPC.
var statuses = map[codes.Code]int{
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.FailedPrecondition: http.StatusPreconditionFailed,
	codes.OutOfRange:         http.StatusRequestedRangeNotSatisfiable,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
}

func (provider) Refusal(err error) service.Refusal {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return service.Refusal{Status: answer.Code, Reason: fmt.Sprintf("%d %.300s", answer.Code, cmp.Or(answer.Message, answer.Body, http.StatusText(answer.Code)))}
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return service.Refusal{Status: http.StatusNotFound, Reason: "404 Not Found"}
	}
	answer := status.Convert(err)
	return service.Refusal{Status: statuses[answer.Code()], Reason: answer.Message()}
}
