package message

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// script is a link whose frames a test writes. It keeps only the kinds of those that it is given.
type script struct {
	transport.Loop
	sent []wire.LinkFrame
}

func (s *script) Put(head wire.Head, _ uint64, _, _ []byte) bool {
	s.sent = append(s.sent, head.Kind())
	return true
}

// upstairs stands in for the engine.
type upstairs struct{ end context.CancelCauseFunc }

func (upstairs) WantLink()                                   {}
func (upstairs) Nudge()                                      {}
func (upstairs) Notified(uint64, []byte) error               { return nil }
func (u upstairs) Fail(why error)                            { u.end(fault.New(fault.ErrPeerLost, "%w", why)) }
func (upstairs) Locate([]byte) (wire.Key, int64, *hold.Set)  { return wire.Key{}, 0, nil }
func (upstairs) OneSided(wire.Loan) bool                     { return false }
func (upstairs) CopyOffered(wire.Key, int64, []byte) bool    { return false }
func (upstairs) FetchMapped(uint64, wire.Loan, []byte) bool  { return false }
func (upstairs) Pulled(wire.Loan, int)                       {}
func (upstairs) Answer(_, answer []byte) ([]byte, error)     { return answer, nil }
func (upstairs) Apply(wire.Key, wire.Atomic) (uint64, error) { return 0, nil }
func (upstairs) Fetch(context.Context, uint64, wire.Loan, []byte) error {
	return fault.ErrUnreachable
}

type scripted struct {
	*Channel
	link script
	end  context.CancelCauseFunc
}

func newScripted() *scripted {
	ctx, end := context.WithCancelCause(context.Background())
	peer := Peer{Context: ctx, Services: upstairs{end}}
	s := &scripted{Channel: NewHub(peer, slog.New(slog.DiscardHandler)).NewChannel(peer), end: end}
	s.link.Sent = func() {}
	s.Attach(&s.link, make([]atomic.Uint64, 4))
	return s
}

func (s *scripted) arrives(kind wire.LinkFrame, number uint32, word uint64, body []byte) {
	s.link.Loop.Put(wire.NewHead(kind, number, len(body)), word, nil, body)
	s.Attend()
}

func (s *scripted) finish() {
	s.end(fault.ErrPeerLost)
	s.End()
	s.hub.Close(fault.ErrClosed)
	s.Close()
}
