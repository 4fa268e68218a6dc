package message

import (
	"cmp"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/wire"
)

// A pull has a large payload sent over the link, in pieces. That needs no goroutine on either side,
// and for the smaller of the large messages their wake-ups would take longer than the copying.

// startPull asks for as much as fits the receive's buffer. Each attempt has a number of its own, so
// that the pieces of one that was given up are dropped.
func (r *receive) startPull(p *Parcel) {
	c := p.info.From
	r.pull, r.pulled = c.tickets.Add(1), 0
	c.pulls[r.pull] = r
	p.large.stop = func() { r.endPull(p.gone) }
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.scratch = c.out.scratch[:0]
	c.out.scratch.U64(r.pull)
	c.out.post(wire.Pull, uint32(min(len(r.buf), p.info.Len)), p.ticket, c.out.scratch)
	c.out.unnudged, r.puller = true, c
}

// endPull is for success and for failure. A piece is copied under the lock, so none is under way.
func (r *receive) endPull(failure error) {
	delete(r.parcel.info.From.pulls, r.pull)
	r.pull, r.puller = 0, nil
	r.conclude(cmp.Or(failure, r.aborted), nil)
}

// Pulling implements tcp.Pulls.
func (s *source) Pulling() bool { return len(s.pulls) > 0 }

// Landing implements tcp.Pulls.
func (s *source) Landing(pull uint64) []byte {
	if r := s.pulls[pull]; r != nil {
		return r.buf[r.pulled:min(len(r.buf), r.parcel.info.Len)]
	}
	return nil
}

// piece may find the bytes in their place already, and then copies nothing.
func (c *Channel) piece(pull uint64, data []byte) error {
	r := c.pulls[pull]
	if r == nil {
		return nil
	}
	rest := (*source)(c).Landing(pull)
	if len(data) > len(rest) {
		return wire.Malformed("a piece runs past the end of its message")
	}
	if !memcopy.Copy(rest, data) {
		r.endPull(fault.Unmapped(fault.Local, 0, int64(r.pulled)))
	} else if r.pulled += len(data); len(data) == len(rest) {
		c.peer.Pulled(r.parcel.large.loan, r.pulled)
		r.endPull(nil)
	}
	return nil
}

// pulled starts sending the pieces, unless the message has been withdrawn, which the peer will hear.
func (c *Channel) pulled(ticket uint64, size uint32, body []byte) error {
	d := wire.Decode(body)
	pull := d.U64()
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.unsettled[ticket]
	if s == nil || d.Err() != nil {
		return d.Err()
	}
	if s.loan == nil || size == 0 || int(size) > len(s.loan.data) {
		return wire.Malformed("it pulls what was not lent")
	}
	s.loan.stopPieces()
	s.loan.pieces = c.newSend(&o.pieces, wire.Piece, pull)
	s.loan.pieces.data, s.loan.pieces.whole = s.loan.data[:size], s
	o.submit(s.loan.pieces)
	c.hub.driver.Served()
	return nil
}

func (l *Loan) stopPieces() {
	if l.pieces != nil && !l.pieces.finished {
		l.pieces.finish(ErrWithdrawn)
	}
}
