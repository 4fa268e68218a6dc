package opsbench

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ferry/ferry"
)

func (e *end) call(ctx context.Context, b batch, laps *histogram) error {
	peer, out, in := e.peer, e.out, e.in
	for n := b.First; n <= b.Last; n++ {
		stamp(out, n)
		if length, err := peer.Call(ctx, handlerID, nil, out, in); err != nil || length != len(in) || stampOf(in) != n {
			return wrongMessage(err, length, in, stampOf(in), n)
		}
		laps.lap()
	}
	return nil
}

func (e *end) sendActive(ctx context.Context, b batch) error {
	peer, out := e.peer, e.out
	if e.large() {
		// The messages share their payload, so each has its number in a header of its own.
		headers := make([][WordSize]byte, e.Window)
		return e.sendWindow(ctx, b, func(n uint64) (*ferry.Pending, error) {
			header := headers[n%uint64(len(headers))][:]
			stamp(header, n)
			return peer.StartSendActive(handlerID, header, out)
		})
	}
	for n := b.First; n <= b.Last; n++ {
		stamp(out, n)
		if err := peer.SendActive(ctx, handlerID, nil, out); err != nil {
			return err
		}
	}
	return nil
}

// A handler receives one batch of active messages into its end's buffer.
type handler struct {
	*end
	batch batch
	ended chan error

	// mu keeps the buffers mapped under a handler that runs after its batch has failed.
	mu      sync.Mutex
	next    uint64
	stopped bool
	// failure goes to later messages too, since their sender may hear of those first.
	failure error
}

// handleActive installs a handler for the batch, calls ready, and waits for the last message.
func (e *end) handleActive(ctx context.Context, b batch, ready func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	h := &handler{end: e, batch: b, ended: make(chan error, 1), next: b.First}
	defer h.stop()
	defer cancel()
	if err := e.agent.Handle(handlerID, func(m ferry.ActiveMessage) { h.handle(ctx, m) }); err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	select {
	case err := <-h.ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *handler) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
}

func (h *handler) handle(ctx context.Context, m ferry.ActiveMessage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		m.Finish(cmp.Or(h.failure, errors.New("the batch has ended")))
		return
	}
	if h.failure = h.take(ctx, m); h.failure != nil {
		m.Finish(h.failure)
	}
	if h.next++; h.failure != nil || h.next > h.batch.Last {
		h.stopped = true
		h.ended <- h.failure
	}
}

func (h *handler) take(ctx context.Context, m ferry.ActiveMessage) error {
	got, err := m.Recv(ctx, h.in)
	number := stampOf(h.in)
	if h.large() && h.batch.Mode == throughput && len(m.Header()) == WordSize {
		number = stampOf(m.Header())
	}
	if err != nil || got.Len != len(h.in) || number != h.next {
		return wrongMessage(err, got.Len, h.in, number, h.next)
	}
	if h.batch.Mode != latency {
		return nil
	}
	stamp(h.out, number)
	return m.Reply(ctx, h.out)
}
