package ferry

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/ferry/ferry/internal/message"
)

// ListenStream accepts the streams that peers, and the agent itself, dial to a name of 1 to 255
// bytes. Each is a [*Stream]. The name is [ErrBusy] until its listener is closed. Closing the agent
// closes the listener.
func (a *Agent) ListenStream(name string) (net.Listener, error) {
	core, err := a.hub.Listen(name)
	if err != nil {
		return nil, a.wrap("listen", err)
	}
	return &listener{core: core, address: streamAddress{a.Name(), name}}, nil
}

// DialStream opens a [*Stream] to the peer's listener of that name, or gives [ErrNotFound]. It does
// not wait for Accept. It gives [ErrLimit] if the listener has 1,024 streams waiting, or this agent
// has 4,096 that it dialled open to the peer. ctx bounds only the dial.
func (p *Peer) DialStream(ctx context.Context, name string) (net.Conn, error) {
	core, err := p.channel.Dial(ctx, name)
	if err != nil {
		return nil, p.wrap("dial stream", err)
	}
	return &Stream{core: core, local: streamAddress{p.core.AgentName(), name}}, nil
}

type streamAddress struct{ agent, name string }

func (streamAddress) Network() string  { return "ferry" }
func (a streamAddress) String() string { return a.agent + "/" + a.name }

type listener struct {
	core    *message.Listener
	address streamAddress
}

func (l *listener) Accept() (net.Conn, error) {
	core, err := l.core.Accept()
	if err != nil {
		return nil, wrap("accept", err)
	}
	return &Stream{core: core, local: l.address}, nil
}

func (l *listener) Close() error   { return wrap("close listener", l.core.Close()) }
func (l *listener) Addr() net.Addr { return l.address }

// A Stream is an ordered stream of bytes in each direction, and a [net.Conn]. A writer waits while
// the other end has 1 MiB of that stream unread, which delays nothing else. If the session ends,
// what has arrived can still be read, and then comes the session's error in place of [io.EOF].
//
// Its errors are [net.Error]s. They match [os.ErrDeadlineExceeded] after a deadline, and both
// [ErrClosed] and [net.ErrClosed] after Close. A write that the other end no longer reads matches
// [io.ErrClosedPipe], as does a read if the listener was closed before it accepted the stream.
type Stream struct {
	_     struct{}
	_     [0]func() // not comparable, so that it can gain a slice
	core  *message.Stream
	local streamAddress
}

// Peer returns the agent at the other end.
func (s *Stream) Peer() *Peer { return s.core.Channel().Facade().(*Peer) }

func (s *Stream) wrap(op string, err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // it is bare, as io.Reader demands
		return err
	}
	return s.Peer().wrap(op, err)
}

// Read implements [net.Conn].
func (s *Stream) Read(b []byte) (int, error) {
	n, err := s.core.Read(b)
	return n, s.wrap("read stream", err)
}

// Write implements [net.Conn]. The bytes of concurrent calls don't mix.
func (s *Stream) Write(b []byte) (int, error) {
	n, err := s.core.Write(b)
	return n, s.wrap("write stream", err)
}

// StartRead is [Stream.Read] without the wait, in the manner of [Agent.StartRecv]. Reads are served
// in the order in which they were made.
func (s *Stream) StartRead(b []byte) (RecvInfo, *Pending, error) {
	info, op, err := s.core.StartRead(b)
	if op != nil {
		return RecvInfo{}, &Pending{core: op, op: "read stream", at: s.Peer().receiver}, nil
	}
	return recvInfo(info), nil, s.wrap("read stream", err)
}

// StartWrite is [Stream.Write] without the wait, in the manner of [Peer.StartSend].
func (s *Stream) StartWrite(b []byte) (*Pending, error) {
	return s.Peer().started("write stream")(s.core.StartWrite(b))
}

// CloseWrite ends this direction behind the writes made so far. The other end then reads [io.EOF].
func (s *Stream) CloseWrite() error { return s.wrap("close stream", s.core.CloseWrite()) }

// CloseRead drops what is unread. Reads then give [io.EOF], and the other end's writes fail.
func (s *Stream) CloseRead() error { return s.wrap("close stream", s.core.CloseRead()) }

// Close ends both directions, and the reads and writes that wait. What was written still arrives.
func (s *Stream) Close() error { return s.wrap("close stream", s.core.Close()) }

// LocalAddr returns this agent's name and the stream's, joined by "/".
func (s *Stream) LocalAddr() net.Addr { return s.local }

// RemoteAddr returns the peer's name and the stream's, joined by "/".
func (s *Stream) RemoteAddr() net.Addr { return streamAddress{s.Peer().Name(), s.local.name} }

// SetDeadline implements [net.Conn].
func (s *Stream) SetDeadline(t time.Time) error {
	if err := s.SetReadDeadline(t); err != nil {
		return err
	}
	return s.SetWriteDeadline(t)
}

// SetReadDeadline implements [net.Conn]. It also bounds a read from [Stream.StartRead].
func (s *Stream) SetReadDeadline(t time.Time) error {
	return s.wrap("set deadline", s.core.SetReadDeadline(t))
}

// SetWriteDeadline implements [net.Conn]. It also bounds a write from [Stream.StartWrite].
func (s *Stream) SetWriteDeadline(t time.Time) error {
	return s.wrap("set deadline", s.core.SetWriteDeadline(t))
}
