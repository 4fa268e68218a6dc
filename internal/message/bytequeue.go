package message

import "math/bits"

// byteQueue is a ring that grows to the next power of two, and so never past a stream's window.
type byteQueue struct {
	ring        []byte
	start, size int
	used        bool
}

func (q *byteQueue) write(data []byte) {
	if len(data) == 0 {
		return
	}
	if need := q.size + len(data); need > len(q.ring) {
		ring := make([]byte, 1<<bits.Len(uint(need-1)))
		size := q.read(ring)
		q.ring, q.size, q.start = ring, size, 0
	}
	end := (q.start + q.size) % len(q.ring)
	copy(q.ring, data[copy(q.ring[end:], data):])
	q.size, q.used = q.size+len(data), true
}

func (q *byteQueue) read(buf []byte) int {
	buf = buf[:min(len(buf), q.size)]
	copy(buf[copy(buf, q.ring[q.start:]):], q.ring)
	if q.size -= len(buf); q.size == 0 {
		q.start = 0
	} else {
		q.start = (q.start + len(buf)) % len(q.ring)
	}
	return len(buf)
}

// rest frees a ring that has been empty since the last call.
func (q *byteQueue) rest() {
	if !q.used && q.size == 0 {
		q.ring = nil
	}
	q.used = false
}
