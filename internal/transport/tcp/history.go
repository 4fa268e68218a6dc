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
	start, end      uint64
	segments, spare []wire.Encoder
}

func (h *history) add(head wire.Head, word uint64, meta, data []byte) {
	size, n := wire.LinkHeader+head.Size(), len(h.segments)
	if n == 0 || len(h.segments[n-1])+size > segmentBytes {
		var fresh wire.Encoder // the first grows as needed
		if last := len(h.spare) - 1; last >= 0 {
			fresh, h.spare = h.spare[last], h.spare[:last]
		} else if n > 0 {
			fresh = make(wire.Encoder, 0, segmentBytes)
		}
		h.segments, n = append(h.segments, fresh), n+1
	}
	h.segments[n-1].LinkFrame(head, word, meta, data)
	h.end += uint64(size)
}

// from returns some of the bytes from an offset on, which is before the end.
func (h *history) from(offset uint64) []byte {
	start := h.end
	for _, segment := range slices.Backward(h.segments) {
		if start -= uint64(len(segment)); start <= offset {
			return segment[offset-start:]
		}
	}
	return nil
}

func (h *history) forget(upTo uint64) {
	for len(h.segments) > 0 && h.start+uint64(len(h.segments[0])) <= upTo {
		if h.start += uint64(len(h.segments[0])); len(h.spare) < spareSegments {
			h.spare = append(h.spare, h.segments[0][:0])
		}
		h.segments = slices.Delete(h.segments, 0, 1)
	}
}

// shrink gives memory back, and keeps the stream from an offset on.
func (h *history) shrink(from uint64) {
	if h.spare = nil; len(h.segments) > 0 && cap(h.segments[0]) > smallestInput {
		h.segments[0], h.start = slices.Clone(h.segments[0][from-h.start:]), from
	}
}
