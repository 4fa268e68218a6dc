package storagetest

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// A mover is a store that only has a Move.
type mover func(context.Context, ferry.Op, ferry.Piece) error

type moverRun struct {
	mover
	op ferry.Op
}

func (m mover) Begin(_ context.Context, access ferry.Access) (ferry.StoreRun, error) {
	return moverRun{m, access.Op}, nil
}

func (m moverRun) Move(ctx context.Context, pieces []ferry.Piece) error {
	for _, piece := range pieces {
		if err := m.mover(ctx, m.op, piece); err != nil {
			return err
		}
	}
	return nil
}

func (moverRun) Commit(context.Context) error { return nil }
func (moverRun) Abort()                       {}

func (r *rig) store(size int64, m mover) ferry.Key {
	region, err := r.user.RegisterStore(m, size, nil)
	testkit.Must(r, err)
	return region.Key()
}

// endless gives noise, and takes nothing else, without holding it.
func endless(_ context.Context, op ferry.Op, piece ferry.Piece) error {
	if op == ferry.Read {
		fillNoise(piece.Data, piece.Offset)
		return nil
	}
	for data, from := piece.Data, cycle[piece.Offset%period:]; len(data) > 0; from = cycle {
		n := min(len(data), len(from))
		if !bytes.Equal(data[:n], from[:n]) {
			return fmt.Errorf("wrong bytes in the %d from offset %d", len(piece.Data), piece.Offset)
		}
		data = data[n:]
	}
	return nil
}

// A heldRun moves between storage and memory, but for the last byte, which waits at a gate. So
// the run is certain to be under way, whatever the machine's speed.
type heldRun struct {
	*ferry.Transfer
	region *ferry.Region
	// before is what the storage had, and sent what a save gives it.
	before, sent []byte
	memory       []byte
	// gate lets the last byte pass if it is sent nil, and otherwise fails the run.
	gate chan error
}

const heldName = "held"

func (r *rig) hold(ctx context.Context, d direction, size int) *heldRun {
	r.Helper()
	h := &heldRun{before: noise(1, size), sent: noise(2, size), memory: guards(size), gate: make(chan error, 1)}
	if d == save {
		copy(h.memory, h.sent)
	}
	last := int64(size - 1)
	gate := r.store(1, func(ctx context.Context, op ferry.Op, piece ferry.Piece) error {
		select {
		case err := <-h.gate:
			if op == ferry.Read {
				piece.Data[0] = h.sent[last]
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	r.put(heldName, h.before)
	h.region = r.region(heldName, options{})
	key := h.region.Key()
	request := r.request(d,
		r.blocks(ferry.Span{Key: key, Len: last}, ferry.Span{Key: key, Offset: last, Len: 1}),
		r.blocks(ferry.Span{Key: r.memory(h.memory), Len: last}, gate.Span()))
	request.Notify = []byte(d)
	h.Transfer = r.post(ctx, request)
	return h
}

func (r *rig) awaitBytes(h *heldRun, bytes int64) {
	r.Helper()
	r.await(fmt.Sprint(bytes, " bytes to move"), func() bool {
		if ended, err := h.Poll(); ended {
			r.Fatalf("the run ended before its last byte moved: %v", err)
		}
		return h.Stats().Bytes >= bytes
	})
}
