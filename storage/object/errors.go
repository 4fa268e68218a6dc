package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"

	"gocloud.dev/blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/printable"
)

var (
	errNoBucket    = fault.New(ferry.ErrNotFound, "the bucket does not exist")
	errMemoryFault = fault.New(ferry.ErrOutOfRange, "memory fault: a mapping has shrunk, is gone or forbids the access")
)

var kinds = map[int]error{
	http.StatusUnauthorized:                 ferry.ErrPermission,
	http.StatusForbidden:                    ferry.ErrPermission,
	http.StatusNotFound:                     ferry.ErrNotFound,
	http.StatusPreconditionFailed:           ferry.ErrStale,
	http.StatusRequestEntityTooLarge:        ferry.ErrLimit,
	http.StatusRequestedRangeNotSatisfiable: ferry.ErrOutOfRange,
	http.StatusTooManyRequests:              ferry.ErrLimit,
	http.StatusInsufficientStorage:          ferry.ErrLimit,
}

// A failure words an SDK's error for one line of a terminal, and keeps it for errors.As.
type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return printable.Line(f.text) }
func (f *failure) Unwrap() error { return f.cause }

// explain gives a request's error its kind, unless it is nil.
func (b *Bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return waiting(ctx)
	}
	cause := &failure{err.Error(), err}
	var kind error
	if refusal := b.service.Refusal(err); refusal.Status != 0 {
		kind, cause.text = kinds[refusal.Status], "the server answered "+refusal.Reason
	} else if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		kind = ferry.ErrLimit
	} else if errors.Is(err, syscall.EFAULT) {
		return errMemoryFault
	} else if _, network := errors.AsType[net.Error](err); network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		kind, cause.text = ferry.ErrUnreachable, "the connection to the server failed: "+cause.text
	}
	if kind == nil {
		return cause
	}
	return fault.New(kind, "%w", cause)
}

// explainRead is explain for a GET or a HEAD, whose 404 may not say what is missing.
func (b *Bucket) explainRead(ctx context.Context, err error) error {
	explained := b.explain(ctx, err)
	if !errors.Is(explained, ferry.ErrNotFound) {
		return explained
	}
	return cmp.Or(b.findBucket(ctx), fault.New(ferry.ErrNotFound, "%w", &failure{"no such key", err}))
}

// explainWrite is explain for a PUT. Some servers answer one into a missing bucket with a 403.
func (b *Bucket) explainWrite(ctx context.Context, err error) error {
	err = b.explain(ctx, err)
	if (errors.Is(err, ferry.ErrNotFound) || errors.Is(err, ferry.ErrPermission)) && errors.Is(b.findBucket(ctx), errNoBucket) {
		return errNoBucket
	}
	return err
}

// findBucket is nil if the bucket exists. A refusal to list it shows that it does.
func (b *Bucket) findBucket(ctx context.Context) error {
	_, _, err := b.blob.ListPage(ctx, blob.FirstPageToken, 1, nil)
	switch err = b.explain(ctx, err); {
	case errors.Is(err, ferry.ErrNotFound):
		return errNoBucket
	case errors.Is(err, ferry.ErrPermission):
		return nil
	}
	return err
}

func waiting(ctx context.Context) error { return fmt.Errorf("waiting for the server: %w", ctx.Err()) }
