package tcp

import (
	"net"
	"sync"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const (
	smallestInput = 8 << 10
	largestInput  = 256 << 10
	// ackEvery is how much the sender keeps before it is told to forget it, short of a Rest.
	ackEvery = 256 << 10
)

// Link implements transport.Link on a series of sockets, of TCP or of RDMA. A frame's number is its offset in the
// stream, and each new connection goes on from what the peer has received.
type Link struct {
	out linkOutput
	// broke is called once for each connection that fails. It must not block.
	broke    func()
	attached chan struct{}

	// mu comes before out's lock. The socket changes only under both.
	mu     sync.Mutex
	socket Socket
	closed bool
	// buffer has been filled up to end, and parsed up to start. crowded says that it was too small.
	buffer     []byte
	start, end int
	crowded    bool
	piece      piece
	pulls      Pulls
	// received counts the bytes that have been parsed, and told those that the peer knows of.
	received, told uint64
	// ackHeld says that the latest acknowledgement may still be waiting for a frame to leave with.
	ackHeld bool
	// unrested says that a frame other than an acknowledgement has come since the last Rest.
	unrested bool
}

// NewLink returns a link with no connection yet.
func NewLink(broke func()) *Link {
	l := &Link{broke: broke, attached: make(chan struct{}, 1)}
	l.out.init()
	return l
}

// Attach takes a connection in place of any other, while the peer does the same. One call may run at
// a time. open is like NewSocket. If Attach succeeds, it calls taken before the socket is used.
func (l *Link) Attach(conn net.Conn, open func(net.Conn) (Socket, func(), error), taken func()) error {
	s, start, err := open(conn) // first, so that the peer hears of a failure
	var greeting wire.Encoder
	if greeting.Status(err); err != nil {
		_ = wire.WritePacket(conn, greeting)
		conn.Close()
		return err
	}
	l.mu.Lock()
	l.detach()
	greeting.U64(l.received)
	l.mu.Unlock()
	theirs, err := exchange(conn, greeting)
	start()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		err = l.out.attach(s, theirs)
	}
	if err != nil {
		s.Close()
		return err
	}
	taken()
	l.socket = s
	s.Watch(sys.Readable|sys.Writable, true) // so that Wait returns, and all starts afresh
	l.signal()
	return nil
}

func exchange(conn net.Conn, greeting []byte) (received uint64, err error) {
	if err := wire.WritePacket(conn, greeting); err != nil {
		return 0, err
	}
	reply, err := wire.ReadPacket(conn)
	if err != nil {
		return 0, err
	}
	d := wire.Decode(reply)
	if err := d.Status(); err != nil {
		return 0, err
	}
	return d.U64(), d.Err()
}

func (l *Link) signal() {
	select {
	case l.attached <- struct{}{}:
	default:
	}
}

// detach drops what has not been parsed, which the peer will send again.
func (l *Link) detach() {
	if l.socket != nil {
		l.out.detach()
		l.socket.Close()
		l.socket, l.end = nil, l.start
	}
}

// Put implements transport.Link.
func (l *Link) Put(head wire.Head, word uint64, meta, data []byte) bool {
	return l.out.put(head, word, 0, meta, data)
}

// PutAhead is Put, and quicker for long data. The caller must not recover from a memory fault, which may leave half a frame sent.
func (l *Link) PutAhead(head wire.Head, word uint64, data []byte) bool {
	if len(data) < burstBytes {
		return l.Put(head, word, nil, data)
	}
	return l.out.putAhead(head, word, data)
}

// WantRoom implements transport.Link. A socket that is full is watched already, and an
// acknowledgement is a frame.
func (*Link) WantRoom() {}

// missing returns how many bytes the first frame still lacks.
func (l *Link) missing() int {
	have := l.end - l.start
	if l.piece.left > 0 {
		return 1 - have
	} else if have < wire.LinkHeader {
		return wire.LinkHeader - have
	}
	head, _ := wire.ParseLinkHeader(l.buffer[l.start:])
	if head.Kind() == wire.Piece {
		return 0
	}
	return wire.LinkHeader + min(head.Size(), wire.MaxLinkBody) - have
}

// Next implements transport.Link.
func (l *Link) Next() (head wire.Head, word uint64, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.piece.left == 0 {
		for l.missing() > 0 {
			if !l.fill() {
				return 0, 0, nil
			}
		}
		sys.Observe()
		if head, word = wire.ParseLinkHeader(l.buffer[l.start:]); head.Kind() == wire.Piece && head.Size() > 0 {
			l.start, l.received = l.start+wire.LinkHeader, l.received+wire.LinkHeader
			l.piece = piece{pull: word, left: head.Size(), last: !head.More()}
			break
		} else if head == 0 || head.Size() > wire.MaxLinkBody {
			return wire.NewHead(wire.LinkDamaged, 0, 0), 0, nil
		}
		body = l.buffer[l.start+wire.LinkHeader:][:head.Size()]
		l.start += wire.LinkHeader + len(body)
		l.received += uint64(wire.LinkHeader + len(body))
		isAck := head.Kind() == wire.LinkAck
		if isAck && head.Number() == 1 {
			l.acknowledge(0)
		} else if l.received-l.told >= ackEvery {
			l.holdAck()
		}
		if !isAck {
			l.unrested = true
			return head, word, body
		}
		if !l.out.acknowledged(word) {
			return wire.NewHead(wire.LinkDamaged, 0, 0), 0, nil
		}
	}
	return l.nextOfPiece()
}

func (l *Link) acknowledge(ask uint32) {
	l.told = l.received
	l.out.put(wire.NewHead(wire.LinkAck, ask, 0), l.received, 0, nil, nil)
}

// holdAck lets an acknowledgement leave with an answer, or else when this side looks for more.
func (l *Link) holdAck() {
	l.told, l.ackHeld = l.received, true
	l.out.hold(wire.NewHead(wire.LinkAck, 0, 0), l.received)
}

// fill says whether more bytes have come.
func (l *Link) fill() bool {
	if l.socket == nil {
		return false
	}
	l.turnAround()
	unparsed := l.buffer[l.start:l.end]
	if need := len(unparsed) + l.missing(); need > len(l.buffer) || l.crowded && len(l.buffer) < largestInput {
		l.buffer = make([]byte, min(max(smallestInput, 2*need, 2*len(l.buffer)), largestInput))
		l.start, l.end = 0, copy(l.buffer, unparsed)
	} else if l.start > 0 {
		l.start, l.end = 0, copy(l.buffer, unparsed)
	}
	room := l.buffer[l.end:]
	if l.landsDirectly() {
		room = room[:min(len(room), max(l.missing(), besidePieces))]
	}
	n, err := l.socket.Read(room)
	l.end += n
	if l.crowded = l.end == len(l.buffer); err != nil {
		l.fail()
	}
	return n > 0
}

func (l *Link) fail() {
	l.detach()
	l.broke()
}

// Arm implements transport.Link.
func (l *Link) Arm() bool { return l.watch(true) }

// Disarm implements transport.Link.
func (l *Link) Disarm() { l.watch(false) }

func (l *Link) watch(on bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if on && (l.missing() <= 0 || holdsInput(l.socket)) {
		return false
	}
	if l.ackHeld {
		l.turnAround()
	}
	if l.socket != nil {
		l.socket.Watch(sys.Readable, on)
	}
	return true
}

// PollCost implements transport.Link.
func (*Link) PollCost() int { return 32 }

// Wait implements transport.Link.
func (l *Link) Wait() bool {
	l.mu.Lock()
	s, closed := l.socket, l.closed
	l.mu.Unlock()
	switch {
	case closed:
		return false
	case s == nil:
		<-l.attached
	default:
		s.Wait()
		l.out.retry()
	}
	return true
}

// Delivered implements transport.Link.
func (l *Link) Delivered() bool {
	delivered, ask := l.out.delivered()
	if ask {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.acknowledge(1)
	}
	return delivered
}

// Overdue says that the peer has not acknowledged what was sent before the previous call.
func (l *Link) Overdue() (overdue bool) {
	l.out.mu.Lock()
	defer l.out.mu.Unlock()
	overdue, l.out.due = l.out.acked < l.out.due, l.out.lastFrame
	return overdue
}

// Rest implements transport.Link.
func (l *Link) Rest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unrested {
		l.acknowledge(0)
	} else if l.start == l.end {
		l.buffer, l.start, l.end = nil, 0, 0
	}
	l.unrested = false
	l.out.rest()
}

// Close implements transport.Link. It frees the buffers, since users may keep a lost peer for long.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.detach()
	l.closed, l.buffer, l.start, l.end = true, nil, 0, 0
	l.out.discard()
	l.signal()
}
