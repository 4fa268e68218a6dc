package engine

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/grant"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/transport/lane"
	"github.com/ferry/ferry/internal/transport/tcp"
	"github.com/ferry/ferry/internal/wire"
)

// recital is a connection that gives its bytes and then ends, and keeps what it is sent.
type recital struct {
	net.Conn
	in  *bytes.Reader
	out bytes.Buffer
}

func (r *recital) Read(b []byte) (int, error)  { return r.in.Read(b) }
func (r *recital) Write(b []byte) (int, error) { return r.out.Write(b) }
func (*recital) Close() error                  { return nil }

// serveLane returns the owner's responses to the requests.
func (v *visit) serveLane(requests []byte) []byte {
	conn := &recital{in: bytes.NewReader(requests)}
	pipe := tcp.New(conn)
	lane.Serve(pipe, grant.NewView(v.peer.remote.storeRuns, func(wire.Op, int64) {}), &v.agent.buffers, transport.Pacer{})
	testkit.Must(v, pipe.Flush())
	return conn.out.Bytes()
}

// socket is the visitor's end of the link.
type socket struct {
	// fed wakes the agent. drained and written tell the test of a Read that found nothing, and of a Write.
	fed, drained, written chan struct{}
	// stalled stands for a host that acknowledges nothing.
	stalled atomic.Bool

	mu      sync.Mutex
	in, out bytes.Buffer
}

func (v *visit) attachLink() *socket {
	s := &socket{fed: make(chan struct{}, 1), drained: make(chan struct{}, 1), written: make(chan struct{}, 1)}
	var greeting bytes.Buffer
	testkit.Must(v, wire.WritePacket(&greeting, make([]byte, 1+8)))
	link := tcp.NewLink(func() {})
	open := func(net.Conn) (tcp.Socket, func(), error) { return s, func() {}, nil }
	testkit.Must(v, link.Attach(&recital{in: bytes.NewReader(greeting.Bytes())}, open, func() {}))
	v.peer.remote.linker.use(link, nil)
	return s
}

// feed returns when the agent has applied every whole frame, or has ended the session.
func (v *visit) feed(s *socket, frames []byte) {
	s.mu.Lock()
	s.in.Write(frames)
	select {
	case <-s.drained:
	default:
	}
	s.mu.Unlock()
	signal(s.fed)
	select {
	case <-s.drained:
	case <-v.peer.Done():
	case <-v.ctx.Done():
		v.Fatal("the agent doesn't read its link")
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *socket) Read(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := s.in.Read(b)
	if n == 0 {
		signal(s.drained)
	}
	return n, nil
}

func (s *socket) Write(b []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out.Write(b)
	signal(s.written)
	return len(b)
}

// sent takes up to n bytes of what the agent has sent.
func (s *socket) sent(n int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.out.Next(n))
}

// Watch stands for a poller, which wakes at once for bytes that are there already.
func (s *socket) Watch(r sys.Readiness, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if on && r&sys.Readable != 0 && s.in.Len() > 0 {
		signal(s.fed)
	}
}

func (s *socket) Wait()                 { <-s.fed }
func (s *socket) AllAcknowledged() bool { return !s.stalled.Load() }
func (s *socket) Close()                { signal(s.fed) }
