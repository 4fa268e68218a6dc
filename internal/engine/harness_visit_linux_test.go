package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/rail"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// The owner's regions, by handle. Each lies between guards in one arena.
const (
	readWrite wire.Handle = iota + 1
	readOnly
	writeOnly
	stored
	closed
	ungranted

	regionBytes = 256
	ownersName  = "the owner's name"
)

// A visit is a session between a real agent and a visitor who sends whatever bytes a test gives it.
type visit struct {
	*testing.T
	ctx     context.Context
	agent   *Agent
	peer    *Peer
	session *session.Session
	keys    map[wire.Handle]wire.Key
	// arena starts as repeats of secret, but for the regions that the visitor may read.
	arena, secret []byte
	// frames are those that the visitor's session doesn't deal with itself. If result is set, it answers calls.
	frames chan controlFrame
	result []byte
	// whileClosing runs between the end of the visitor's session and its goodbye.
	whileClosing func()
}

type controlFrame struct {
	wire.FrameType
	call session.Call
	body []byte
}

func (v *visit) memory(h wire.Handle) []byte { return v.arena[(2*h-1)*regionBytes:][:regionBytes] }

func startVisit(t *testing.T, result []byte) *visit {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	v := &visit{T: t, ctx: ctx, secret: []byte(rand.Text()[:8]), frames: make(chan controlFrame, 64), result: result, whileClosing: func() {}}
	v.arena = bytes.Repeat(v.secret, int(2*ungranted+1)*regionBytes/len(v.secret))
	clear(v.memory(readWrite))
	clear(v.memory(readOnly))
	var err error
	v.agent, err = New(Config{Name: ownersName, Transports: []string{"shm"}, PeerTimeout: time.Minute, CopyThreads: 1, Facade: func(p *Peer) any { return p }})
	testkit.Must(t, err)
	visitor, err := session.NewEndpoint(session.Config{
		Name: "visitor", Routes: uint32(v.agent.routes), Unix: true, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
		Failed: func(string, error) {}, NewHandler: func(*session.Session) session.Handler { return v },
	})
	testkit.Must(t, err)
	t.Cleanup(func() {
		testkit.Must(t, visitor.Close(ctx, context.Canceled))
		testkit.Must(t, v.agent.Close())
	})
	v.session, err = visitor.Connect(ctx, v.agent.Ticket())
	testkit.Must(t, err)
	v.peer, _ = v.agent.Peer("visitor")
	v.grant()
	return v
}

// grant makes the regions. Their keys are the same in every visit, but for the ungranted one's.
func (v *visit) grant() {
	var granted []wire.Key
	var regions []*region.Region
	v.keys = map[wire.Handle]wire.Key{}
	for h := readWrite; h <= ungranted; h++ {
		var o region.Options
		if h != ungranted {
			o = region.Options{Name: string(rune('0' + h)), Symmetric: true, Prot: map[wire.Handle]wire.Prot{readOnly: wire.RemoteRead, writeOnly: wire.RemoteWrite}[h]}
		}
		register := func() (*region.Region, error) { return v.agent.regions.Register(v.memory(h), o) }
		if h == stored {
			register = func() (*region.Region, error) {
				return v.agent.regions.RegisterStore(strictStore{T: v.T}, regionBytes, o)
			}
		}
		r, err := register()
		if testkit.Must(v, err); h != ungranted {
			granted = append(granted, r.Key())
		}
		regions, v.keys[h] = append(regions, r), r.Key()
	}
	testkit.Must(v, v.session.Call(v.ctx, wire.Resolve, encode(func(e *wire.Encoder) { e.Keys(granted) }), nil))
	testkit.Must(v, regions[closed-1].Close(v.ctx))
}

func encode(fields func(*wire.Encoder)) (e wire.Encoder) {
	fields(&e)
	return e
}

// Frame implements session.Handler.
func (v *visit) Frame(t wire.FrameType, call session.Call, body []byte) error {
	if v.result != nil && t.IsCall() {
		v.session.Reply(call, nil, v.result)
	}
	select {
	case v.frames <- controlFrame{t, call, bytes.Clone(body)}:
	default:
	}
	return nil
}

func (*visit) Opened()                         {}
func (*visit) Lane(_ wire.Lane, conn net.Conn) { conn.Close() }
func (*visit) RailChanged(*rail.Rail)          {}
func (*visit) Beat()                           {}
func (v *visit) Deliver(context.Context)       { v.whileClosing() }
func (*visit) Ended(error)                     {}

// strictStore holds nothing, and fails the test if it is asked for what its run did not announce.
type strictStore struct {
	*testing.T
	access region.Access
}

func (strictStore) Tuning(wire.Op) wire.Tuning   { return wire.Tuning{} }
func (strictStore) Commit(context.Context) error { return nil }
func (strictStore) Abort()                       {}

func (s strictStore) Begin(_ context.Context, access region.Access) (region.StoreRun, error) {
	if access.Bytes < 0 || access.End < 0 || access.End > regionBytes || access.Op != wire.Read && access.Op != wire.Write {
		s.Errorf("the store is opened for %+v", access)
	}
	return strictStore{s.T, access}, nil
}

func (s strictStore) Move(_ context.Context, pieces []region.Piece) error {
	for _, p := range pieces {
		if clear(p.Data); p.Offset < 0 || p.Offset > s.access.End-int64(len(p.Data)) {
			s.Errorf("%d bytes at %d lie outside the store's run, %+v", len(p.Data), p.Offset, s.access)
		}
	}
	return nil
}
