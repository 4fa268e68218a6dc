package service

import (
	"bytes"
	"context"
	"io"

	"gocloud.dev/blob"
)

// Streamed is the writing half of a Service whose SDK cuts a stream into requests by itself. It gives
// the buffers for an object of that size.
type Streamed func(size int64, depth int) (bufferBytes, buffers int)

// Parts implements Service.
func (Streamed) Parts(int64, int) (partBytes int64, parallel int) { return PartBytes, 1 }

// Put implements Service. With room to spare in its buffer, an SDK makes one request.
func (Streamed) Put(ctx context.Context, bucket *blob.Bucket, key string, data []byte) error {
	return bucket.Upload(ctx, key, bytes.NewReader(data), &blob.WriterOptions{ContentType: ContentType, BufferSize: len(data) + 1, MaxConcurrency: 1})
}

// Begin implements Service.
func (s Streamed) Begin(ctx context.Context, bucket *blob.Bucket, key string, size int64, depth int) (Upload, error) {
	opts := &blob.WriterOptions{ContentType: ContentType}
	opts.BufferSize, opts.MaxConcurrency = s(size, depth)
	from, to := io.Pipe()
	u := &stream{pipe: to, ended: make(chan struct{})}
	ctx, u.cancel = context.WithCancel(ctx)
	go func() {
		defer close(u.ended)
		defer from.Close()
		defer u.cancel()
		u.err = bucket.Upload(ctx, key, from, opts)
	}()
	return u, nil
}

type stream struct {
	pipe   *io.PipeWriter
	cancel context.CancelFunc
	// ended is closed when err is set.
	ended chan struct{}
	err   error
}

func (u *stream) Send(ctx context.Context, _ int, data []byte) error {
	defer context.AfterFunc(ctx, u.stop)()
	if _, err := u.pipe.Write(data); err != nil {
		<-u.ended
		return u.err
	}
	return nil
}

func (u *stream) Complete(_, sending context.Context) error {
	defer context.AfterFunc(sending, u.stop)()
	u.pipe.Close()
	<-u.ended
	return u.err
}

// Abort can only stop sending: these servers drop an unfinished upload by themselves.
func (u *stream) Abort(context.Context) error {
	u.stop()
	<-u.ended
	return nil
}

// stop cancels first, since blob commits what it has after a reader's error.
func (u *stream) stop() {
	u.cancel()
	u.pipe.CloseWithError(context.Canceled)
}
