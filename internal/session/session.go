package session

import (
	"context"
	"errors"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/rail"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// Session is the bond with one other agent. One goroutine reads its control stream, outlives that
// stream's connections, and cleans up at the end. Anyone may send.
type Session struct {
	endpoint *Endpoint
	id       wire.SessionID
	peer     wire.Profile
	findings any
	handler  Handler
	rails    []*rail.Rail
	// redial is by rail. It is nil at the side that accepted, which may have no way to reach the other.
	redial []target
	watch  watch
	heart  heart
	// process is nil unless the session runs over a Unix socket.
	process *sys.Process

	// ctx ends when the session does, for its users. hangUp ends it on the wire, and quiet closes
	// when everything of it has stopped.
	ctx    context.Context
	end    context.CancelCauseFunc
	onWire context.Context
	hangUp context.CancelFunc
	quiet  chan struct{}

	out     outbox
	calls   calls
	lanes   lanes
	resumes chan resumption
	// received counts the bytes of the frames applied, and heard is set by any that arrive.
	received atomic.Uint64
	heard    atomic.Bool
}

// newSession registers a session. The endpoint is locked.
func (e *Endpoint) newSession(id wire.SessionID, peer wire.Profile, findings any, conn net.Conn, rails []wire.Rail, redial []target) *Session {
	s := &Session{endpoint: e, id: id, peer: peer, findings: findings, redial: redial, quiet: make(chan struct{}), resumes: make(chan resumption)}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.onWire, s.hangUp = context.WithCancel(context.Background())
	s.out.init()
	s.calls.init()
	s.makeRails(rails)
	s.watch.pulses, s.watch.timer = make([]pulser, len(redial)), time.AfterFunc(math.MaxInt64, s.watchIfAwaited)
	if unix, ok := conn.(*net.UnixConn); ok {
		s.process = sys.PeerProcess(unix)
	}
	s.handler = e.cfg.NewHandler(s)
	e.sessions[peer.Incarnation] = s
	s.handler.Opened()
	return s
}

func (s *Session) start(conn net.Conn, terms wire.Terms) {
	_ = s.out.attach(conn, 0) // nothing has been sent, so 0 is right
	s.startHeart()
	go s.run(conn, terms)
	if unix, ok := conn.(*net.UnixConn); ok {
		go func() {
			if s.process.Wait() {
				_ = unix.CloseRead() // the reader still gets what was sent
			}
		}()
	}
}

func (s *Session) run(conn net.Conn, terms wire.Terms) {
	log := s.endpoint.cfg.Log
	log.Info("peer connected", "peer", s.peer.Name, "network", conn.RemoteAddr().Network(), "address", conn.RemoteAddr().String(),
		"protocol", terms.Version, "protection", terms.Demands.String())
	var broken error
	for life := s.rails[0].Life(); conn != nil; {
		if !s.IsDialler() { // it may have been told of an earlier life
			life = context.Background()
		}
		finish, leaveRail := during(s.onWire, conn), during(life, conn)
		broken = s.receive(conn)
		finish()
		leaveRail()
		conn.Close()
		s.out.detach()
		if conn, life = s.recover(broken, life.Err() != nil); conn != nil {
			log.Warn("connection replaced", "peer", s.peer.Name, "error", broken)
		}
	}
	s.hangUp()
	s.heart.stop()
	s.out.discard()
	s.watch.workers.Close()
	s.watch.timer.Stop()
	if s.process != nil {
		s.process.Close()
	}
	s.handler.Ended(s.Err())
	s.endpoint.remove(s)
	s.logEnd(broken)
	close(s.quiet)
}

// Peer describes the other agent.
func (s *Session) Peer() wire.Profile { return s.peer }

// Findings returns those of Config.Survey, or nil.
func (s *Session) Findings() any { return s.findings }

// Handler returns the layer above.
func (s *Session) Handler() Handler { return s.handler }

// Local says whether the peer is on this host, and shared memory allowed.
func (s *Session) Local() bool { return s.process != nil }

// IsDialler says whether this side dialled the session, and so dials its lanes.
func (s *Session) IsDialler() bool { return s.redial != nil }

// Context ends with the session, for the cause that Err gives.
func (s *Session) Context() context.Context { return s.ctx }

// WhileOnWire ends later than Context: once a session that is closing has delivered what is queued.
func (s *Session) WhileOnWire() context.Context { return s.onWire }

// Err is nil while the session lives.
func (s *Session) Err() error { return context.Cause(s.ctx) }

func (s *Session) send(t wire.FrameType, number *uint64, parts ...[]byte) error {
	err := s.out.send(t, number, parts...)
	if err == nil {
		return nil
	}
	if !errors.Is(err, errFinished) {
		s.Fail(err)
	}
	return s.Err()
}

// Send queues a frame, and never blocks. It arrives once and in order, unless the peer is lost.
func (s *Session) Send(t wire.FrameType, body []byte) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.send(t, nil, body)
}

// SendNumbered is Send with a number before the body.
func (s *Session) SendNumbered(t wire.FrameType, n uint64, body []byte) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.send(t, &n, body)
}

// SendNumber sends a frame whose body is one number, if the session lives.
func (s *Session) SendNumber(t wire.FrameType, n uint64) { _ = s.send(t, &n) }
