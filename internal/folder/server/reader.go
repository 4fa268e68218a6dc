package server

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// fetchesAtOnce bounds the buffers that one reader can hold, even if it stalls.
const fetchesAtOnce = 4

// A reader is one pull, which lasts as long as its session.
type reader struct {
	server *Server
	peer   *ferry.Peer
	inbox  chan []byte
	stop   context.CancelCauseFunc

	// Set by greet, before any fetch.
	slots    ferry.Key
	manifest folder.Manifest
}

// deliver never waits, since one goroutine delivers to all readers.
func (r *reader) deliver(message []byte) {
	select {
	case r.inbox <- message:
	default:
		r.stop(errors.New("too many requests at once"))
	}
}

func receive[M protocol.Message](ctx context.Context, r *reader) (M, error) {
	var none M
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case data := <-r.inbox:
		message, err := protocol.Decode(data)
		wanted, ok := message.(M)
		if err == nil && !ok {
			err = fmt.Errorf("%w: %T in place of %T", protocol.ErrMalformed, message, none)
		}
		return wanted, err
	}
}

// serve returns why the pull ended, which is never nil.
func (r *reader) serve(ctx context.Context) error {
	if err := r.greet(ctx); err != nil {
		r.stop(err)
		return context.Cause(ctx)
	}
	var workers sync.WaitGroup
	for range fetchesAtOnce {
		workers.Go(func() { r.stop(r.answerFetches(ctx)) })
	}
	workers.Wait()
	return context.Cause(ctx)
}

func (r *reader) answerFetches(ctx context.Context) error {
	for {
		fetch, err := receive[protocol.Fetch](ctx, r)
		if err != nil {
			return err
		}
		if err := r.fill(ctx, fetch); err != nil {
			return err
		}
	}
}

func (r *reader) greet(ctx context.Context) error {
	hello, err := receive[protocol.Hello](ctx, r)
	if err != nil {
		return err
	}
	if err := r.slots.UnmarshalBinary([]byte(hello.Buffer)); err != nil {
		return err
	}
	route, err := r.tryRoute(ctx)
	if err != nil {
		return err
	}
	if r.manifest, err = r.server.catalog.list(ctx); err != nil {
		return err
	}
	for page := range protocol.Pages(r.manifest) {
		if err := r.peer.Notify(ctx, protocol.Encode(page)); err != nil {
			return err
		}
	}
	return r.peer.Notify(ctx, protocol.Encode(protocol.Listed{Route: route}))
}

// tryRoute prepares the way to the reader's buffer, after which estimates name the real route.
func (r *reader) tryRoute(ctx context.Context) (string, error) {
	slots, err := ferry.NewList(r.slots.Span())
	if err != nil {
		return "", err
	}
	if err := r.peer.Prepare(ctx, slots); err != nil {
		return "", err
	}
	buffer, err := r.server.buffers.take(ctx)
	if err != nil {
		return "", err
	}
	defer r.server.buffers.give(buffer)
	transfer, err := r.newWrite([]ferry.Span{buffer.Key().Span()}, 0)
	if err != nil {
		return "", err
	}
	return transfer.Estimate().Route, nil
}
