package tcp

import (
	"cmp"
	"io"
	"syscall"

	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/transport"
)

// direct moves a payload between its regions and the socket. It is inside the payload's guard only
// during a call that doesn't block, so a stalled peer delays no cancel and no close. It stops early
// if the payload fails.
type direct struct {
	// head goes before the payload.
	head    []byte
	payload *transport.Payload

	call   func(*sys.Vector, uintptr) (int, error)
	try    func(fd uintptr) (done bool)
	vector sys.Vector
	broken error
}

func (d *direct) initSender() { d.call, d.try = (*sys.Vector).Send, d.move }

// initReceiver makes one that sleeps until the whole payload is there, and not for each packet.
func (d *direct) initReceiver() {
	asleep := false
	d.call, d.try = (*sys.Vector).Receive, func(fd uintptr) bool {
		done := d.move(fd)
		if !done {
			sys.WakeAt(fd, d.payload.Left)
		} else if asleep {
			sys.WakeAt(fd, 1)
		}
		asleep = !done
		return done
	}
}

func (d *direct) outcome(pollError error) error { return cmp.Or(pollError, d.broken) }

func (d *direct) move(fd uintptr) (done bool) {
	p := d.payload
	for p.Left > 0 && p.Enter() {
		piece := p.Pacer.Piece(p.Left)
		d.load(piece)
		short := piece < p.Left
		n, err := d.call(&d.vector, fd)
		p.Guard.Leave()
		switch errno, _ := err.(syscall.Errno); { //nolint:errorlint // a bare errno
		case errno == syscall.EAGAIN:
			return false
		case errno == syscall.EFAULT:
			p.Fault(p.Index)
		case n == 0:
			d.broken = cmp.Or(err, io.ErrUnexpectedEOF)
			return true
		}
		ofHead := min(n, len(d.head))
		d.head = d.head[ofHead:]
		if p.Advance(n - ofHead); short {
			p.Pacer.Pace()
		}
	}
	return true
}

func (d *direct) load(room int) {
	d.vector.Reset()
	if len(d.head) > 0 {
		d.vector.Add(d.head)
	}
	cursor := d.payload.Cursor
	for room > 0 && d.vector.Len() < sys.MaxVector {
		b := cursor.Next(room)
		d.vector.Add(b)
		memcopy.Announce(b)
		room -= len(b)
	}
}
