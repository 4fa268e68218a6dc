package tcp

import (
	"errors"
	"syscall"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// besidePieces bounds a read into the buffer while a piece may come, so that most of that stays in the socket.
const besidePieces = 4 << 10

// Pulls say where the bytes of a Piece belong. They are asked during Next.
type Pulls interface {
	// Pulling says whether a piece is expected.
	Pulling() bool
	// Landing returns the room for a pull's next bytes, or nil.
	Landing(pull uint64) []byte
}

// piece is the one whose body is arriving. Next gives that in as many frames as it takes reads, straight
// from the kernel to their place where it can. It may go on over a new connection.
type piece struct {
	pull uint64
	left int
	last bool
}

// SetPulls comes before the first Next.
func (l *Link) SetPulls(p Pulls) { l.pulls = p }

// landsDirectly is false where a memory fault would be this process's, in the middle of a socket's work.
func (l *Link) landsDirectly() bool {
	_, kernels := l.socket.(*sys.Socket)
	return kernels && l.pulls != nil && l.pulls.Pulling()
}

func (l *Link) nextOfPiece() (wire.Head, uint64, []byte) {
	part := l.readPiece()
	if len(part) == 0 {
		return 0, 0, nil
	}
	sys.Observe()
	l.piece.left, l.received, l.unrested = l.piece.left-len(part), l.received+uint64(len(part)), true
	if l.piece.left == 0 && l.piece.last {
		l.holdAck() // which spares the sender's Recall a copy
	} else if l.received-l.told >= ackEvery {
		l.acknowledge(0)
	}
	return wire.NewHead(wire.Piece, 0, len(part)), l.piece.pull, part
}

// readPiece returns nothing if no more has come.
func (l *Link) readPiece() (part []byte) {
	if l.start == l.end && l.landsDirectly() {
		if room := l.pulls.Landing(l.piece.pull); len(room) > 0 {
			l.turnAround()
			n, err := l.socket.Read(room[:min(len(room), l.piece.left)])
			if err == nil {
				return room[:n]
			} else if !errors.Is(err, syscall.EFAULT) { // which the copy from the buffer finds again
				l.fail()
			}
		}
	}
	if l.start < l.end || l.fill() {
		part = l.buffer[l.start:min(l.end, l.start+l.piece.left)]
		l.start += len(part)
	}
	return part
}

// turnAround sends what was held back, since this side looks for more.
func (l *Link) turnAround() {
	if l.out.turnAround(); l.ackHeld {
		l.ackHeld = false
		l.out.writeNow()
	}
}

// PutLent is Put for a piece whose bytes stay where they are, until they are acknowledged or recalled.
// They must not be able to fault.
func (l *Link) PutLent(head wire.Head, pull, ticket uint64, data []byte) bool {
	return l.out.put(head, pull, ticket, nil, data)
}

// Recall copies what the link may still have to send of the pieces with that ticket.
func (l *Link) Recall(ticket uint64) {
	l.out.mu.Lock()
	defer l.out.mu.Unlock()
	l.out.recall(ticket)
}
