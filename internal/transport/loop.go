package transport

import (
	"sync"

	"github.com/ferry/ferry/internal/wire"
)

// keptLoop is the largest buffer that a Loop keeps.
const keptLoop = 256 << 10

// Loop is an agent's Link to itself. It always has room and never wakes anyone, since each sender
// goes on to receive.
type Loop struct {
	// Sent is called after each Put.
	Sent func()

	mu  sync.Mutex
	out wire.Encoder
	// in is the receiver's, which has not yet read rest of it.
	in, rest []byte
}

// Put implements Link.
func (l *Loop) Put(head wire.Head, word uint64, meta, data []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.LinkFrame(head, word, meta, data)
	l.Sent()
	return true
}

// Next implements Link.
func (l *Loop) Next() (head wire.Head, word uint64, body []byte) {
	if len(l.rest) == 0 {
		if cap(l.in) > keptLoop {
			l.in = nil
		}
		l.mu.Lock()
		l.in, l.out = l.out, l.in[:0]
		l.mu.Unlock()
		if l.rest = l.in; len(l.rest) == 0 {
			return 0, 0, nil
		}
	}
	head, word = wire.ParseLinkHeader(l.rest)
	body, l.rest = l.rest[wire.LinkHeader:][:head.Size()], l.rest[wire.LinkHeader+head.Size():]
	return head, word, body
}

// The rest of Link has nothing to do.
func (*Loop) WantRoom()       {}
func (*Loop) Arm() bool       { return true }
func (*Loop) Disarm()         {}
func (*Loop) PollCost() int   { return 1 }
func (*Loop) Wait() bool      { return false }
func (*Loop) Delivered() bool { return true }
func (*Loop) Rest()           {}
func (*Loop) Close()          {}
