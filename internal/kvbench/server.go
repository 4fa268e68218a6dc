package kvbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// Serve is the far side, for one client after another, until ctx ends. It refuses pools of more
// than poolLimit bytes, and calls ready once clients may connect.
func Serve(ctx context.Context, agent *ferry.Agent, poolLimit int64, ready func() error) (err error) {
	service, err := agent.Register(nil, &ferry.RegionOptions{Name: serviceName})
	if err != nil {
		return err
	}
	s := &server{agent: agent, poolLimit: poolLimit}
	defer func() { err = errors.Join(err, s.release(), service.Close(context.WithoutCancel(ctx))) }()
	if err := ready(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		note, err := nextNotification(ctx, agent, s.owner)
		switch {
		case err == nil:
			s.answer(ctx, note)
		case s.owner != nil && s.owner.Err() != nil:
			if err := s.release(); err != nil {
				return err
			}
		case ctx.Err() == nil:
			return err
		}
	}
	return nil
}

// nextNotification also returns, with the cause, when the watched peer is lost. That may be nil.
func nextNotification(ctx context.Context, agent *ferry.Agent, watched *ferry.Peer) (ferry.Notification, error) {
	if watched == nil {
		return agent.NextNotification(ctx)
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-watched.Done():
			cancel()
		case <-waiting.Done():
		}
	}()
	note, err := agent.NextNotification(waiting)
	if err != nil && watched.Err() != nil {
		err = watched.Err()
	}
	return note, err
}

type server struct {
	agent     *ferry.Agent
	poolLimit int64
	// owner is the client that opened pool. Both are nil between clients.
	owner *ferry.Peer
	pool  *pool
}

func (s *server) answer(ctx context.Context, note ferry.Notification) {
	var req request
	var answer reply
	err := json.Unmarshal(note.Data, &req)
	if err == nil {
		err = s.do(note.From, req, &answer)
	}
	if answer.Number = req.Number; err != nil {
		answer.Error = err.Error()
	}
	if data, err := json.Marshal(answer); err == nil {
		_ = note.From.Notify(ctx, data) // a client that has gone is no reason to stop serving
	}
}

func (s *server) do(from *ferry.Peer, req request, answer *reply) (err error) {
	switch {
	case req.Verb == verbUsage:
		answer.Usage, err = OwnUsage()
	case req.Verb == verbOpen:
		answer.Keys, err = s.open(from, req)
	case from != s.owner:
		err = errors.New("this client has no pool open")
	case req.Verb == verbFill:
		s.pool.fill(req.Pattern)
	case req.Verb == verbCheck:
		err = s.pool.check(s.pool.workload.drawBoth(req.Seed), req.Pattern)
	case req.Verb == verbClose:
		err = s.release()
	default:
		err = fmt.Errorf("unknown request %q", req.Verb)
	}
	return err
}

func (s *server) open(from *ferry.Peer, req request) (keys []ferry.Key, err error) {
	if s.owner != nil && s.owner != from && s.owner.Err() == nil {
		return nil, errors.New("busy with another benchmark")
	}
	if req.Workload.Pool > s.poolLimit {
		return nil, fmt.Errorf("a pool of %s is more than the %s that it was started with",
			byteCount(req.Workload.Pool), byteCount(s.poolLimit))
	}
	if err := errors.Join(req.Workload.Validate(), s.release()); err != nil {
		return nil, err
	}
	if s.pool, err = openPool(s.agent, req.Workload, far, req.Pattern); err != nil {
		return nil, err
	}
	s.owner = from
	return s.pool.keys(), nil
}

func (s *server) release() error {
	open := s.pool
	if s.owner, s.pool = nil, nil; open == nil {
		return nil
	}
	return open.close()
}
