package tcp

import (
	"slices"

	"github.com/ferry/ferry/internal/wire"
)

const (
	// segmentBytes holds what one system call should take.
	segmentBytes  = bulkBytes + 4<<10
	spareSegments = 16
)

// history holds a stream from some offset to its end, in segments, so that forgetting moves no bytes.
type history struct {
	// start is the offset of the first segment.
	start, end uint64
	segments   []segment
	spare      []wire.Encoder
}

type segment struct {
	bytes wire.Encoder
	// ticket is not zero if the bytes are a user's.
	ticket uint64
}

func (h *history) add(head wire.Head, word uint64, meta, data []byte) {
	size, n := wire.LinkHeader+len(meta)+len(data), len(h.segments)
	if n == 0 || h.segments[n-1].ticket != 0 || len(h.segments[n-1].bytes)+size > segmentBytes {
		var fresh wire.Encoder // most grow as needed
		if last := len(h.spare) - 1; last >= 0 {
			fresh, h.spare = h.spare[last], h.spare[:last]
		} else if n > 0 && h.segments[n-1].ticket == 0 {
			fresh = make(wire.Encoder, 0, segmentBytes)
		}
		h.segments, n = append(h.segments, segment{bytes: fresh}), n+1
	}
	h.segments[n-1].bytes.LinkFrame(head, word, meta, data)
	h.end += uint64(size)
}

func (h *history) addLent(head wire.Head, word, ticket uint64, data []byte) {
	h.add(head, word, nil, nil)
	h.segments, h.end = append(h.segments, segment{data, ticket}), h.end+uint64(len(data))
}

func (h *history) recall(ticket uint64) {
	for i, s := range h.segments {
		if s.ticket == ticket {
			h.segments[i] = segment{bytes: slices.Clone(s.bytes)}
		}
	}
}

// from returns some of the bytes from an offset on, which is before the end.
func (h *history) from(offset uint64) []byte {
	start := h.end
	for _, s := range slices.Backward(h.segments) {
		if start -= uint64(len(s.bytes)); start <= offset {
			return s.bytes[offset-start:]
		}
	}
	return nil
}

func (h *history) forget(upTo uint64) {
	for len(h.segments) > 0 && h.start+uint64(len(h.segments[0].bytes)) <= upTo {
		first := h.segments[0]
		if h.start += uint64(len(first.bytes)); first.ticket == 0 && len(h.spare) < spareSegments {
			h.spare = append(h.spare, first.bytes[:0])
		}
		h.segments = slices.Delete(h.segments, 0, 1)
	}
}

// shrink gives memory back, and keeps the stream from an offset on.
func (h *history) shrink(from uint64) {
	if h.spare = nil; len(h.segments) > 0 && cap(h.segments[0].bytes) > smallestInput {
		h.segments[0], h.start = segment{bytes: slices.Clone(h.segments[0].bytes[from-h.start:])}, from
	}
}
