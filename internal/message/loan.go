package message

import (
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// stamps show a peer on this host which loans stand. It reads a payload by itself, and believes what
// it has read only if the stamp is still there afterwards, so a cancel needs nothing of it.
type stamps struct {
	words []atomic.Uint64
	used  uint32
	free  []uint32
}

// take returns 0 if there is none.
func (s *stamps) take(ticket uint64) (index uint32) {
	if n := len(s.free); n > 0 {
		index, s.free = s.free[n-1], s.free[:n-1]
	} else if int(s.used)+1 < len(s.words) {
		s.used++
		index = s.used
	} else {
		return 0
	}
	s.words[index].Store(ticket)
	return index
}

func (s *stamps) give(index uint32) {
	if index != 0 {
		s.words[index].Swap(0) // unlike a store, it keeps the user's later stores behind it
		s.free = append(s.free, index)
	}
}

// A Loan is a large payload that its receiver may read. It is the transport.Guard of whoever in this
// process does so.
type Loan struct {
	description wire.Loan
	// pieces is the answer to the latest pull.
	pieces *send

	mu       sync.RWMutex
	data     []byte
	recalled bool
}

func (c *Channel) lend(data []byte) *Loan {
	l := &Loan{data: data}
	l.description.Region, l.description.Offset, _ = c.peer.Locate(data)
	return l
}

func (l *Loan) publish(s *stamps, ticket uint64) wire.Loan {
	if l.description.Stamp == 0 {
		if l.description.Stamp = s.take(ticket); l.description.Stamp == 0 {
			return wire.Loan{}
		}
		l.description.Address = uint64(sys.Address(l.data))
	}
	return l.description
}

// recall returns when nothing in this process reads the payload, and no other would believe it.
func (l *Loan) recall(s *stamps) {
	l.stopPieces()
	s.give(l.description.Stamp)
	l.mu.Lock()
	l.data, l.recalled = nil, true
	l.mu.Unlock()
}

// Lent returns a loan that stands, and its payload, which may be read only between Enter and Leave.
func (c *Channel) Lent(ticket uint64) (*Loan, []byte, error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if s := c.out.unsettled[ticket]; s != nil && s.loan != nil {
		return s.loan, s.loan.data, nil
	}
	return nil, nil, ErrWithdrawn
}

// Enter implements transport.Guard.
func (l *Loan) Enter() error {
	if l.mu.RLock(); l.recalled {
		l.mu.RUnlock()
		return ErrWithdrawn
	}
	return nil
}

// Leave implements transport.Guard.
func (l *Loan) Leave() { l.mu.RUnlock() }

// Fail implements transport.Guard. The receiver hears of the fault, and tells the sender.
func (*Loan) Fail(error) {}
