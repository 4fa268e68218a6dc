package object

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/object/internal/service"
)

// An upload sends an object of several parts, from a goroutine that outlives a failed run for as
// long as it takes to tell the server.
type upload struct {
	*store
	// parts is closed to ask for completion.
	parts chan *buffer
	// sending ends with the first failure, which is its cause, and stops the parts.
	sending context.Context
	fail    context.CancelCauseFunc
	// giveUp stops the other requests. A cancelled run doesn't: without the answer to the first there
	// is no ID to abort, and an abort must not race the completion.
	giveUp context.CancelFunc

	// ended is closed when completed and left are set.
	ended     chan struct{}
	completed bool
	// left says why the server may still hold parts.
	left error
}

func (w *writing) startUpload(ctx context.Context) *upload {
	u := &upload{store: w.store, parts: make(chan *buffer), ended: make(chan struct{})}
	ctx, u.giveUp = context.WithCancel(context.WithoutCancel(ctx))
	u.sending, u.fail = context.WithCancelCause(ctx)
	go func() {
		defer close(u.ended)
		u.run(ctx, w.length, w.parallel)
	}()
	return u
}

func (u *upload) run(ctx context.Context, length int64, parallel int) {
	remote, err := u.bucket.service.Begin(ctx, u.bucket.blob, u.key, length, u.depth)
	if err != nil {
		u.fail(u.bucket.explainWrite(ctx, err))
		if ctx.Err() != nil {
			u.left = u.bucket.explain(ctx, err)
		}
		return
	}
	if u.sendParts(remote, parallel); u.sending.Err() == nil {
		if err = remote.Complete(ctx, u.sending); err == nil {
			u.completed = true
			return
		}
		u.fail(u.bucket.explainWrite(ctx, err))
	}
	u.left = u.abort(ctx, remote)
}

// abort outlasts the SDK's retries, since the outage that failed a WRITE is often short.
func (u *upload) abort(ctx context.Context, remote service.Upload) error {
	for {
		refused := remote.Abort(ctx)
		err := u.bucket.explain(ctx, refused)
		if !errors.Is(err, ferry.ErrUnreachable) && !errors.Is(err, ferry.ErrLimit) &&
			(err == nil || u.bucket.service.Refusal(refused).Status < http.StatusInternalServerError) {
			return err
		}
		select {
		case <-time.After(runPatience):
		case <-ctx.Done():
			return err
		}
	}
}

func (u *upload) sendParts(remote service.Upload, parallel int) {
	var requests errgroup.Group
	requests.SetLimit(parallel)
	defer func() { _ = requests.Wait() }()
	for index := 0; ; index++ {
		var part *buffer
		select {
		case part = <-u.parts:
		case <-u.sending.Done():
		}
		if part == nil {
			return
		}
		requests.Go(func() error {
			err := u.sending.Err()
			if err == nil {
				err = remote.Send(u.sending, index, part.data)
			}
			if part.release(err == nil); err != nil {
				u.fail(u.bucket.explainWrite(u.sending, err))
			}
			return nil
		})
	}
}

// send takes the part over, unless it fails.
func (u *upload) send(ctx context.Context, part *buffer) error {
	select {
	case u.parts <- part:
		return nil
	case <-u.sending.Done():
		return context.Cause(u.sending)
	case <-ctx.Done():
		return waiting(ctx)
	}
}

func (u *upload) complete(ctx context.Context) error {
	close(u.parts)
	select {
	case <-u.ended:
		if u.completed {
			u.giveUp()
			return nil
		}
	case <-u.sending.Done():
	case <-ctx.Done():
		return waiting(ctx)
	}
	return context.Cause(u.sending)
}
