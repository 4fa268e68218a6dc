package client

import (
	"context"
	"fmt"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// Pull copies the manifest's files and folders, and commits them. It leaves the destination open.
func (c *Client) Pull(ctx context.Context, to folder.Destination) error {
	if err := to.Begin(ctx, c.Manifest); err != nil {
		return err
	}
	p := &pull{Client: c, to: to, batches: batcher{manifest: c.Manifest}}
	if err := c.whileConnected(ctx, p.fetchAll); err != nil {
		return err
	}
	return to.Commit(ctx)
}

// A pull has one worker for each slot. A worker has at most one fetch open, whose answer
// routeReplies puts in that slot's channel.
type pull struct {
	*Client
	to      folder.Destination
	batches batcher
	replies [protocol.Slots]chan protocol.Filled
}

func (p *pull) fetchAll(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var workers errgroup.Group
	for slot := range p.replies {
		p.replies[slot] = make(chan protocol.Filled, 1)
		workers.Go(func() error {
			err := p.work(ctx, slot)
			if err != nil {
				stop(err)
			}
			return err
		})
	}
	var router sync.WaitGroup
	router.Go(func() { stop(p.routeReplies(ctx)) })
	failed := workers.Wait() != nil
	stop(nil)
	router.Wait()
	if failed {
		return context.Cause(ctx)
	}
	return nil
}

func (p *pull) routeReplies(ctx context.Context) error {
	for {
		message, err := p.receive(ctx)
		if err != nil {
			return err
		}
		filled, ok := message.(protocol.Filled)
		if !ok {
			return outOfTurn(message)
		}
		select {
		case p.replies[filled.Slot] <- filled:
		default:
			return outOfTurn(message)
		}
	}
}

func (p *pull) work(ctx context.Context, slot int) error {
	memory := p.slots.Bytes()[slot*protocol.SlotSize:][:protocol.SlotSize]
	var parts []folder.Part
	for {
		if parts = p.batches.next(parts[:0], memory); len(parts) == 0 {
			return nil
		}
		if err := p.to.Recall(ctx, parts); err != nil {
			return err
		}
		reply, err := p.fetch(ctx, slot, parts)
		if err != nil {
			return err
		}
		if err := p.verify(parts, reply.Sums); err != nil {
			return err
		}
		if err := p.to.Store(ctx, parts); err != nil {
			return err
		}
		p.Progress.add(p.Manifest, parts, reply.Route)
	}
}

func (p *pull) fetch(ctx context.Context, slot int, parts []folder.Part) (protocol.Filled, error) {
	request := protocol.Fetch{Slot: slot, Ranges: make([]protocol.Range, len(parts))}
	for i := range parts {
		part := &parts[i]
		if part.Held {
			part.Sum = xxh3.Hash128(part.Data)
		}
		request.Ranges[i] = protocol.Range{
			File: part.File, Offset: part.Offset, Len: int64(len(part.Data)), Held: part.Held, Sum: part.Sum,
		}
	}
	if err := p.server.Notify(ctx, protocol.Encode(request)); err != nil {
		return protocol.Filled{}, err
	}
	select {
	case reply := <-p.replies[slot]:
		return reply, nil
	case <-ctx.Done():
		return protocol.Filled{}, ctx.Err()
	}
}

// verify checks every part against the server's hash, and clears Held where the copy was wrong.
func (p *pull) verify(parts []folder.Part, sums []xxh3.Uint128) error {
	if len(sums) != len(parts) {
		return fmt.Errorf("from the server: %w: %d hashes for %d parts", protocol.ErrMalformed, len(sums), len(parts))
	}
	for i := range parts {
		part := &parts[i]
		if part.Held && part.Sum == sums[i] {
			continue
		}
		if part.Held, part.Sum = false, xxh3.Hash128(part.Data); part.Sum != sums[i] {
			return fmt.Errorf("%q was damaged on the way: the %d bytes at offset %d don't match the server's xxh3 hash",
				p.Manifest[part.File].Path, len(part.Data), part.Offset)
		}
	}
	return nil
}
