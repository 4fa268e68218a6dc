// Package session connects agents. A session is authenticated, has one ordered control stream that
// survives the loss of its connection, and any number of lanes for bulk data.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/rail"
	"github.com/ferry/ferry/internal/seal"
	"github.com/ferry/ferry/internal/wire"
)

// Config describes an endpoint.
type Config struct {
	Name, Listen, Secret string
	// Advertise replaces the TCP addresses that peers are told. SocketDir gets a second Unix socket.
	Advertise []string
	SocketDir string
	// Demands hold for every connection. TLS may be nil.
	Demands wire.Features
	TLS     *tls.Config
	// Routes and WhyNoRDMA are passed on to peers. Unix and TCP say which networks may carry a session.
	Routes    uint32
	WhyNoRDMA string
	Unix, TCP bool
	Timeout   time.Duration
	// Interfaces limits those that TCP uses. Megabits gives the nominal speed of one, or 0.
	Interfaces []string
	Megabits   func(nic string) int
	// Survey runs at both ends of a TCP connection that is about to become a session, and may talk over
	// it for up to SurveyTime. The session keeps its findings. An error refuses the session.
	Survey     func(ctx context.Context, conn net.Conn, peer wire.Profile, dialler bool) (findings any, err error)
	SurveyTime time.Duration
	Log        *slog.Logger
	// Failed counts an error that no caller is given.
	Failed func(op string, err error)
	// NewHandler is called for each new session. It must not block, or show the session to other goroutines.
	NewHandler func(*Session) Handler
}

// Handler is the layer above a session.
type Handler interface {
	// Opened says that the session is whole and anyone may use it. It has received nothing yet. It must not block.
	Opened()
	// Frame applies a control frame, in the order sent. It must not block or keep the body. It
	// answers a call with Reply, now or later. An error ends the session.
	Frame(t wire.FrameType, call Call, body []byte) error
	// Lane starts serving a lane that the peer wanted, and takes its connection. It must not block.
	Lane(lane wire.Lane, conn net.Conn)
	// RailChanged says that a rail has gone down or come up.
	RailChanged(r *rail.Rail)
	// Beat is called with each heartbeat.
	Beat()
	// Deliver is called when this side closes the session, and returns once the peer will find what was
	// sent by other ways than the control stream, or ctx has ended.
	Deliver(ctx context.Context)
	// Ended is called once, after the last Frame. It returns when nothing of the session can land.
	Ended(cause error)
}

// Endpoint is an agent's listeners and sessions.
type Endpoint struct {
	cfg     Config
	profile wire.Profile
	ticket  string
	doors   []*door
	nics    nicChoice
	tls     seal.TLS
	// ctx ends handshakes and dials when the endpoint closes.
	ctx              context.Context
	cancel           context.CancelCauseFunc
	workers          sync.WaitGroup
	refusals, damage throttle

	mu sync.Mutex
	// sessions has the latest for each agent, until that one has ended and gone quiet.
	sessions map[wire.Incarnation]*Session
	// dialling has a channel for each agent to which a Join is out. It closes with the answer.
	dialling map[wire.Incarnation]chan struct{}
}

// NewEndpoint opens the listeners. Nothing is accepted until Start.
func NewEndpoint(cfg Config) (*Endpoint, error) {
	nics, err := parseNICChoice(cfg.Interfaces)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{nics: nics, sessions: map[wire.Incarnation]*Session{}, dialling: map[wire.Incarnation]chan struct{}{}}
	if e.tls, err = seal.NewTLS(cfg.TLS); err != nil {
		return nil, err
	}
	_, _ = rand.Read(e.profile.Incarnation[:]) // never fails
	e.profile.Name, e.profile.Routes, e.profile.Timeout, e.profile.WhyNoRDMA = cfg.Name, cfg.Routes, cfg.Timeout, cfg.WhyNoRDMA
	madeUp := ""
	if cfg.Secret == "" {
		madeUp = string(random())
		cfg.Secret = madeUp
	}
	e.cfg = cfg
	if err := e.listen(); err != nil {
		for _, d := range e.doors {
			d.Close()
			d.release()
		}
		return nil, err
	}
	e.ticket = wire.Ticket{Identity: e.profile.Identity, Secret: madeUp}.Text()
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	return e, nil
}

// MadeUpName is for an agent that was given none.
func MadeUpName() string { return fmt.Sprintf("ferry-%x", random()[:6]) }

func random() []byte {
	b := make([]byte, 16)
	_, _ = rand.Read(b) // never fails
	return b
}

// Start begins accepting.
func (e *Endpoint) Start() {
	admit := func(conn net.Conn, leaveLobby func()) { e.workers.Go(func() { e.accept(conn, leaveLobby) }) }
	for _, d := range e.doors {
		e.workers.Go(func() { d.admitAll(admit) })
	}
}

// Name returns the agent's name.
func (e *Endpoint) Name() string { return e.profile.Name }

// Ticket returns the agent's ticket.
func (e *Endpoint) Ticket() string { return e.ticket }

// Close stops accepting and dialling, and closes every session. ctx bounds the wait for them.
func (e *Endpoint) Close(ctx context.Context, cause error) error {
	e.mu.Lock()
	e.cancel(cause)
	results := make(chan error, len(e.sessions))
	for _, s := range e.sessions {
		go func() { results <- s.Close(ctx, cause) }()
	}
	e.mu.Unlock()
	var err error
	for range cap(results) {
		err = cmp.Or(err, <-results)
	}
	for _, d := range e.doors {
		d.Close()
	}
	e.workers.Wait()
	return err
}

// settled locks the endpoint, and returns the live session with an agent or nil. It first waits for
// an ended one to go quiet. After an error the endpoint is not locked.
func (e *Endpoint) settled(ctx context.Context, peer wire.Incarnation) (*Session, error) {
	for {
		e.mu.Lock()
		s := e.sessions[peer]
		if err := context.Cause(e.ctx); err != nil {
			e.mu.Unlock()
			return nil, err
		}
		if s == nil || s.Err() == nil {
			return s, nil
		}
		e.mu.Unlock()
		select {
		case <-s.quiet:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *Endpoint) remove(s *Session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.sessions, s.peer.Incarnation)
}

// during bounds a handshake: conn is closed if ctx ends before the returned function is called,
// which then returns false.
func during(ctx context.Context, conn net.Conn) (finish func() bool) {
	return context.AfterFunc(ctx, func() { conn.Close() })
}
