package message

import (
	"cmp"
	"context"
	"net"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// The limits.
const (
	maxStreamName = 255
	maxUnaccepted = 1024
	maxDialled    = 4096
)

// acceptorsBit tells a stream's number at its acceptor from that at its dialler.
const acceptorsBit = 1

// closedError matches both the cause and net.ErrClosed.
type closedError struct{ error }

func (e closedError) Unwrap() []error { return []error{e.error, net.ErrClosed} }

var errListenerClosed = fault.New(fault.ErrClosed, "the listener was closed")

// Listener accepts streams.
type Listener struct {
	hub  *Hub
	name string
	// backlog is closed after closed is set. The hub's lock covers both.
	backlog chan *Stream
	closed  error
}

func checkName(name string) error {
	switch {
	case name == "":
		return fault.New(fault.ErrInvalid, "a stream needs a name")
	case len(name) > maxStreamName:
		return fault.New(fault.ErrLimit, "a stream's name of %d bytes, and the most is %d", len(name), maxStreamName)
	}
	return nil
}

// Listen starts accepting the streams dialled to a name.
func (h *Hub) Listen(name string) (*Listener, error) {
	h.driver.Lock()
	defer h.driver.Unlock()
	if err := cmp.Or(checkName(name), h.closed); err != nil {
		return nil, err
	}
	if h.listeners[name] != nil {
		return nil, fault.New(fault.ErrBusy, "the stream name %q has a listener already", name)
	}
	l := &Listener{hub: h, name: name, backlog: make(chan *Stream, maxUnaccepted)}
	h.listeners[name] = l
	return l, nil
}

// Accept waits for a stream.
func (l *Listener) Accept() (*Stream, error) {
	s := <-l.backlog
	l.hub.driver.Lock()
	defer l.hub.driver.Unlock()
	if l.closed == nil {
		return s, nil
	}
	if s != nil && l.hub.closed == nil {
		s.reject()
	}
	return nil, l.closed
}

// Close also closes the streams that were not accepted.
func (l *Listener) Close() error {
	l.hub.driver.Lock()
	defer l.hub.driver.Unlock()
	closed := l.closed
	if closed == nil {
		l.close(errListenerClosed)
		for s := range l.backlog {
			s.reject()
		}
	}
	return closed
}

func (l *Listener) close(cause error) {
	l.closed = closedError{cause}
	delete(l.hub.listeners, l.name)
	close(l.backlog)
}

func (c *Channel) acceptStream(id uint64, name string) error {
	l := c.hub.listeners[name]
	switch {
	case l == nil:
		return fault.New(fault.ErrNotFound, "no listener has the stream name %q", name)
	case len(l.backlog) == maxUnaccepted:
		return fault.New(fault.ErrLimit, "%d streams named %q wait to be accepted", maxUnaccepted, name)
	}
	l.backlog <- c.newStream(id)
	c.hub.driver.Woke()
	return nil
}

// Dial opens a stream.
func (c *Channel) Dial(ctx context.Context, name string) (*Stream, error) {
	if err := cmp.Or(checkName(name), c.usable(ctx)); err != nil {
		return nil, err
	}
	c.hub.driver.Lock()
	if c.dialled == maxDialled {
		c.hub.driver.Unlock()
		return nil, fault.New(fault.ErrLimit, "an agent has at most %d streams open that it dialled to one peer", maxDialled)
	}
	c.dialled++
	s := c.newStream(c.tickets.Add(1) << 1)
	c.hub.driver.Unlock()
	var body wire.Encoder
	body.U64(s.id ^ acceptorsBit)
	body.Text(name)
	request := c.newRequest(wire.StreamRequest)
	request.data = body
	if err := request.run(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
