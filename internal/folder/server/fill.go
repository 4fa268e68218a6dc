package server

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// fill reads and hashes the ranges, and sends those that the reader lacks.
func (r *reader) fill(ctx context.Context, fetch protocol.Fetch) error {
	buffer, err := r.server.buffers.take(ctx)
	if err != nil {
		return err
	}
	defer r.server.buffers.give(buffer)
	parts, err := r.layOut(fetch.Ranges, buffer.Bytes())
	if err != nil {
		return err
	}
	if err := r.server.source.Read(ctx, r.manifest, parts); err != nil {
		return err
	}

	reply := protocol.Filled{Slot: fetch.Slot, Sums: make([]xxh3.Uint128, len(parts))}
	var lacking []ferry.Span
	var offset int64
	for i, asked := range fetch.Ranges {
		reply.Sums[i] = xxh3.Hash128(parts[i].Data)
		if asked.Len > 0 && (!asked.Held || asked.Sum != reply.Sums[i]) {
			lacking = append(lacking, ferry.Span{Key: buffer.Key(), Offset: offset, Len: asked.Len})
		}
		offset += asked.Len
	}
	if len(lacking) == 0 {
		return r.peer.Notify(ctx, protocol.Encode(reply))
	}
	transfer, err := r.newWrite(lacking, fetch.Slot)
	if err != nil {
		return err
	}
	reply.Route = transfer.Estimate().Route
	transfer.SetNotify(protocol.Encode(reply))
	if err := transfer.Post(ctx); err != nil {
		return err
	}
	return transfer.Wait()
}

// layOut checks the ranges against the manifest, and puts them end to end in memory.
func (r *reader) layOut(ranges []protocol.Range, memory []byte) ([]folder.Part, error) {
	parts := make([]folder.Part, len(ranges))
	for i, asked := range ranges {
		if asked.File >= len(r.manifest) || r.manifest[asked.File].Kind != folder.File ||
			asked.Offset+asked.Len > r.manifest[asked.File].Size {
			return nil, fmt.Errorf("%w: entry %d has no %d bytes at offset %d",
				protocol.ErrMalformed, asked.File, asked.Len, asked.Offset)
		}
		parts[i] = folder.Part{File: asked.File, Offset: asked.Offset, Data: memory[:asked.Len]}
		memory = memory[asked.Len:]
	}
	return parts, nil
}

// newWrite copies spans of a buffer to the same offsets in one of the reader's slots.
func (r *reader) newWrite(spans []ferry.Span, slot int) (*ferry.Transfer, error) {
	inSlot := make([]ferry.Span, len(spans))
	for i, span := range spans {
		inSlot[i] = ferry.Span{Key: r.slots, Offset: int64(slot)*protocol.SlotSize + span.Offset, Len: span.Len}
	}
	local, err := ferry.NewList(spans...)
	if err != nil {
		return nil, err
	}
	remote, err := ferry.NewList(inSlot...)
	if err != nil {
		return nil, err
	}
	return r.peer.NewTransfer(ferry.Request{Op: ferry.Write, Local: local.All(), Remote: remote.All()})
}
