package benchkit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// A Service is a benchmark's protocol. Its requests travel as JSON in notifications, and each gets
// one reply.
type Service[Request, Reply any] struct {
	Name    string
	Version int
}

// regionName is that of an empty region, by which a client knows that it will be understood.
func (s Service[Request, Reply]) regionName() string {
	return fmt.Sprintf("%s, version %d", s.Name, s.Version)
}

// An envelope pairs a reply with its request.
type envelope[Body any] struct {
	Number int
	Error  string `json:",omitempty"`
	Body   Body
}

// A Handler is the state of a far side, which belongs to one client at a time.
type Handler[Request, Reply any] interface {
	Answer(ctx context.Context, from *ferry.Peer, req Request) (Reply, error)
	// Owner is the client for which the handler holds memory, or nil. Others are refused meanwhile.
	Owner() *ferry.Peer
	// Release frees what the owner held, if there is one.
	Release() error
}

// Serve answers one client after another, in the manner of a [FarSide].
func (s Service[Request, Reply]) Serve(ctx context.Context, agent *ferry.Agent, h Handler[Request, Reply], ready func() error) (err error) {
	sign, err := agent.Register(nil, &ferry.RegionOptions{Name: s.regionName()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Release(), sign.Close(context.WithoutCancel(ctx))) }()
	if err := ready(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		owner := h.Owner()
		note, err := nextNotification(ctx, agent, owner)
		ownerLost := owner != nil && owner.Err() != nil
		if ownerLost {
			if err := h.Release(); err != nil {
				return err
			}
		}
		if err == nil {
			answer(ctx, h, note)
		} else if !ownerLost && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func answer[Request, Reply any](ctx context.Context, h Handler[Request, Reply], note ferry.Notification) {
	var req envelope[Request]
	var reply envelope[Reply]
	err := json.Unmarshal(note.Data, &req)
	if owner := h.Owner(); owner != nil && owner != note.From {
		err = errors.New("busy with another benchmark")
	}
	if err == nil {
		reply.Body, err = h.Answer(ctx, note.From, req.Body)
	}
	if reply.Number = req.Number; err != nil {
		reply.Error = err.Error()
	}
	if data, err := json.Marshal(reply); err == nil {
		_ = note.From.Notify(ctx, data) // a client that has gone is no reason to stop serving
	}
}

// nextNotification also returns, with the cause, when the watched peer is lost. That may be nil.
func nextNotification(ctx context.Context, agent *ferry.Agent, watched *ferry.Peer) (ferry.Notification, error) {
	if watched == nil {
		return agent.NextNotification(ctx)
	}
	waiting, cancel := WhileAlive(ctx, watched)
	defer cancel()
	note, err := agent.NextNotification(waiting)
	if err != nil && watched.Err() != nil {
		err = watched.Err()
	}
	return note, err
}

// WhileAlive returns a context that also ends with the peer's session.
func WhileAlive(ctx context.Context, peer *ferry.Peer) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-peer.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
