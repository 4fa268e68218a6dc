// Package message has what travels on a session's link: tagged messages, active messages, streams,
// and requests such as atomics.
//
// There are two kinds of lock. The hub's, which is its driver's, covers all that arrives and whoever
// waits for it. Each channel's own covers what goes out to that peer. The hub's comes first.
package message

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/match"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/progress"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// Hub is an agent's end of all its channels.
type Hub struct {
	// Failures are the whole agent's. They lie here since every operation can reach its hub.
	Failures meter.Failures
	log      *slog.Logger
	// wary says that the agent has registered memory, which may be a mapping that shrinks. Till then the fastest
	// paths copy unguarded, which is quicker.
	wary atomic.Bool

	driver progress.Driver
	self   *Channel

	waiting match.Messages[*Parcel]
	posted  match.Receives[*receive]
	guest   guest
	// lastChannel numbers the channels, for matching.
	lastChannel atomic.Uint64
	closed      error

	handlers  map[uint32]Handler
	listeners map[string]*Listener

	spareReceives spares[receive]
	spareSends    spares[send]
	spareActives  []*active
	store         parcelStore
	answer        wire.Encoder
}

// Info describes a message.
type Info struct {
	From *Channel
	Tag  uint64
	Len  int
}

// NewHub returns a hub that has a channel to itself.
func NewHub(self Peer, log *slog.Logger) *Hub {
	h := &Hub{log: log, handlers: map[uint32]Handler{}, listeners: map[string]*Listener{}}
	h.self = h.NewChannel(self)
	h.self.link = &transport.Loop{Sent: h.driver.Poke}
	h.self.out.attach(h.self.link)
	h.driver.Init((*source)(h.self))
	return h
}

// Self returns the hub's channel to itself.
func (h *Hub) Self() *Channel { return h.self }

// ExpectFaults makes a memory fault in any later operation's buffer an error.
func (h *Hub) ExpectFaults() { h.wary.Store(true) }

// copy says whether it was spared a memory fault.
func (h *Hub) copy(buf, data []byte) bool {
	if h.wary.Load() {
		return memcopy.Copy(buf, data)
	}
	copy(buf, data)
	return true
}

// Attend is for a busy goroutine, which may keep the links' watchers from running. It applies frames
// that have come. It says whether that has made a goroutine runnable, and whether the links are in use.
func (h *Hub) Attend() (woke, inUse bool) { return h.driver.InPassing() }

// Close ends the receives that wait, and the listeners. Messages that have come can still be read.
func (h *Hub) Close(cause error) {
	h.driver.Lock()
	defer h.driver.Unlock()
	h.closed = cause
	for e := range h.posted.All {
		e.Value.fail(cause)
	}
	for _, l := range h.listeners {
		l.close(cause)
	}
}

func contextError(ctx context.Context) error {
	if ctx == nil {
		return fault.ErrNilContext
	}
	return ctx.Err()
}
