package memcopy

import (
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const (
	line = 64
	// lead is how many bytes ahead of the copy its source is fetched. It covers memory's latency,
	// and stays within the first-level cache.
	lead       = 4096
	queueSteps = 256
	queueEdges = 128
)

// step is a copy of whole lines, at most lead bytes of them. The kernels know its layout.
type step struct {
	dst, src *byte
	size     int
}

// queue gathers steps, so that a kernel can run hundreds with no other store between them. One to
// the stack would wait behind a streamed store that has missed the TLB, and keep the processor from
// reaching the next: calling a kernel for each block of 256 bytes is three times slower.
type queue struct {
	mode    Mode
	gathers bool
	// distance is how many steps make up the lead.
	distance int
	count    int
	steps    [queueSteps + lead/line]step
	// edges are the parts of lines at the ends of streamed blocks. Copied as they come, each would
	// wait for its own page walk and line.
	edgeCount int
	edges     [queueEdges]edge
}

// edge is a copy of less than a line. The kernels know its layout.
type edge struct{ dst, src []byte }

// init takes the distance from one of the blocks, since those of a batch tend to be alike.
func (q *queue) init(mode Mode, blocks []wire.Extent) {
	q.mode, q.distance = mode, lead/min(max(int(blocks[len(blocks)/2].Len), line), lead)
}

// add copies src to dst, which is as long, now or by finish.
func (q *queue) add(dst, src []byte) {
	if !hasKernels {
		move(dst, src)
		return
	}
	// A streamed store to part of a line is slow, so the ragged ends go through the cache.
	if head := int(-sys.Address(dst) % line); head > 0 && head < len(src) && q.mode == Streamed {
		q.addEdge(dst[:head], src[:head])
		dst, src = dst[head:], src[head:]
	}
	for len(src) >= line {
		if q.count == queueSteps {
			q.run(queueSteps - q.distance)
			q.count = copy(q.steps[:], q.steps[queueSteps-q.distance:queueSteps])
		}
		size := min(len(src)&^(line-1), lead)
		q.steps[q.count] = step{&dst[0], &src[0], size}
		q.count++
		dst, src = dst[size:], src[size:]
	}
	if len(src) > 0 && q.mode == Streamed {
		q.addEdge(dst, src)
	} else if len(src) > 0 {
		move(dst, src)
	}
}

func (q *queue) addEdge(dst, src []byte) {
	q.edges[q.edgeCount] = edge{dst, src}
	if q.edgeCount++; q.edgeCount == queueEdges {
		q.runEdges()
	}
}

func (q *queue) runEdges() {
	fetchEdges(&q.edges[0], q.edgeCount)
	for _, e := range q.edges[:q.edgeCount] {
		move(e.dst, e.src)
	}
	q.edgeCount = 0
}

// finish runs what is queued, and meanwhile fetches the start of upcoming, which may be nil.
func (q *queue) finish(upcoming *Cursor) {
	if q.edgeCount > 0 {
		q.runEdges()
	}
	if q.count == 0 {
		return
	}
	for i := q.count; i < q.count+q.distance; i++ {
		if q.steps[i] = q.steps[i-1]; upcoming != nil && upcoming.Index < len(upcoming.Extents) {
			q.steps[i].src = &upcoming.Next(lead)[0]
		}
	}
	q.run(q.count)
}

func (q *queue) run(count int) {
	steps, ahead := &q.steps[0], &q.steps[q.distance]
	switch long := hasLongKernels && q.distance <= 2; {
	case q.mode == Streamed && long:
		streamLongSteps(steps, ahead, count)
	case q.mode == Streamed:
		streamSteps(steps, ahead, count)
	case q.gathers && long: // between cached regions the plain kernel is the faster
		copyLongSteps(steps, ahead, count)
	default:
		copySteps(steps, ahead, count)
	}
}
