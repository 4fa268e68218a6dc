package tcp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const (
	// maxUnsent is what a link holds for a socket that is full, and maxUnacknowledged what it keeps
	// for a peer that reads and doesn't say so.
	maxUnsent         = 512 << 10
	maxUnacknowledged = 128 << 20
	// maxPieces bounds the pulled bytes under way, so that they stay in the caches and hold up little.
	maxPieces = 2 << 20
	// A frame is part of a burst if burstFrom before it each followed the last within burstGap, and
	// nobody has looked for an answer.
	burstFrom = 2
	burstGap  = 3 * time.Microsecond
	// burstBytes are worth a system call of their own, and bulkBytes even if more are sure to follow.
	burstBytes, bulkBytes = 32 << 10, 256 << 10
	// hostsWordAfter is how long a closing link waits for the peer's word before its kernel's will do.
	hostsWordAfter = 500 * time.Millisecond
)

// linkOutput is the sending half of a Link. Frames stay here until acknowledged.
//
// A lone frame is written by its sender. Those of a burst gather, and leave when there are enough,
// when this side looks for an answer, or as soon as a goroutine started for them runs.
type linkOutput struct {
	mu     sync.Mutex
	socket Socket
	history
	headers wire.Encoder // scratch for putAhead
	// Only acknowledgements follow lastFrame.
	acked, posted, lastFrame uint64
	// full says that the socket is watched for room.
	full bool

	born      time.Time
	lastWrite time.Duration
	streak    atomic.Int32
	// gathering says that frames are held back, and flushing that a goroutine is coming for them.
	gathering atomic.Bool
	flushing  bool
	flush     func()

	rested, due uint64
	askedAt     time.Time
	askedAbout  uint64
}

func (o *linkOutput) init() {
	o.born = time.Now()
	o.flush = func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.flushing = false
		o.write()
	}
}

// put leaves data where it is if it comes with the ticket of a loan.
func (o *linkOutput) put(head wire.Head, word, ticket uint64, meta, data []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.admits(head.Kind()) {
		return false
	}
	if head.Kind() == wire.Piece {
		o.alignPiece()
	}
	if sys.Publish(); ticket == 0 {
		o.add(head, word, meta, data)
	} else {
		o.addLent(head, word, ticket, data)
	}
	if head.Kind() != wire.LinkAck {
		o.lastFrame = o.end
	}
	if unsent := o.end - o.posted; head.More() && unsent < bulkBytes {
		return true
	} else if unsent >= burstBytes || !o.gathering.Load() && !o.startGathering() {
		o.write()
	}
	return true
}

// putAhead is put, but writes an idle socket before it copies the frame, so that the peer reads meanwhile.
func (o *linkOutput) putAhead(head wire.Head, word uint64, data []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.admits(head.Kind()) {
		return false
	}
	sys.Publish()
	// Unless the socket is full, so few unsent bytes are one whole frame, such as a held acknowledgement.
	if kernels, ok := o.socket.(*sys.Socket); ok && !o.full && o.end-o.posted <= wire.LinkHeader {
		o.headers = append(o.headers[:0], o.from(o.posted)...)
		o.headers.LinkFrame(head, word, nil, nil)
		o.posted += uint64(kernels.WriteBoth(o.headers, data))
	}
	o.add(head, word, nil, data)
	o.lastFrame = o.end
	o.write()
	return true
}

// alignPiece has the next frame's body start at a multiple of payloadAlign, behind an acknowledgement of nothing.
func (o *linkOutput) alignPiece() {
	if gapAfter(o.end+wire.LinkHeader) > 0 {
		gap := zeros[:gapAfter(o.end+2*wire.LinkHeader)]
		o.add(wire.NewHead(wire.LinkAck, 0, len(gap)), 0, nil, gap)
	}
}

func (o *linkOutput) admits(kind wire.LinkFrame) bool {
	if kind.Waits() && o.end-o.posted >= maxUnsent {
		return false
	}
	return o.end-o.acked <= maxUnacknowledged && (kind != wire.Piece || o.end-o.acked < maxPieces)
}

// hold adds a frame that leaves with the next.
func (o *linkOutput) hold(head wire.Head, word uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.admits(head.Kind()) {
		o.add(head, word, nil, nil)
	}
}

func (o *linkOutput) startGathering() bool {
	if o.streak.Load() > 0 && time.Since(o.born)-o.lastWrite > burstGap {
		o.streak.Store(0)
	}
	if o.streak.Load() < burstFrom {
		o.streak.Add(1)
		return false
	}
	if o.gathering.Store(true); !o.flushing {
		o.flushing = true
		go o.flush()
	}
	return true
}

func (o *linkOutput) write() {
	if o.gathering.Load() {
		o.gathering.Store(false)
	}
	if o.socket == nil || o.full || o.posted == o.end {
		return
	}
	for !o.full && o.posted < o.end {
		unsent := o.from(o.posted)
		var n int
		if kernels, ok := o.socket.(*sys.Socket); ok && o.posted+uint64(len(unsent)) < o.end {
			n = kernels.WriteMore(unsent)
		} else {
			n = o.socket.Write(unsent)
		}
		o.posted, o.full = o.posted+uint64(n), n < len(unsent)
	}
	if o.full {
		o.socket.Watch(sys.Writable, true)
	}
	o.lastWrite = time.Since(o.born)
}

// turnAround ends a burst, since this side looks for an answer.
func (o *linkOutput) turnAround() {
	if o.streak.Load() == 0 {
		return
	}
	if o.streak.Store(0); o.gathering.Load() {
		o.writeNow()
	}
}

func (o *linkOutput) writeNow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write()
}

// retry follows each wait on the socket.
func (o *linkOutput) retry() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.full = false
	o.write()
}

// acknowledged returns false for what was never sent.
func (o *linkOutput) acknowledged(upTo uint64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.accept(upTo)
}

func (o *linkOutput) accept(upTo uint64) bool {
	if upTo > o.posted {
		return false
	}
	o.acked = max(o.acked, upTo)
	o.forget(o.acked)
	return true
}

func (o *linkOutput) attach(s Socket, received uint64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if received < o.acked || !o.accept(received) {
		return wire.Malformed("it resumes the link at byte %d, outside %d to %d", received, o.acked, o.posted)
	}
	o.socket, o.posted, o.full = s, received, false
	o.write()
	return nil
}

func (o *linkOutput) detach() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.socket = nil
}

func (o *linkOutput) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.history, o.acked, o.posted = history{start: o.end, end: o.end}, o.end, o.end
}

// delivered also says whether the peer should be asked for its word.
func (o *linkOutput) delivered() (delivered, ask bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.write(); o.acked >= o.lastFrame {
		return true, false
	}
	if o.askedAbout != o.lastFrame {
		o.askedAbout, o.askedAt = o.lastFrame, time.Now()
		return false, true
	}
	return time.Since(o.askedAt) > hostsWordAfter && o.socket != nil && o.posted == o.end && o.socket.AllAcknowledged(), false
}

func (o *linkOutput) rest() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rested == o.lastFrame {
		o.shrink(o.acked)
	}
	o.rested = o.lastFrame
}
