package opsbench

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// Serve is the far side, in the manner of a [benchkit.FarSide].
func Serve(ctx context.Context, agent *ferry.Agent, ready func() error) error {
	return service.Serve(ctx, agent, &server{agent: agent}, ready)
}

type server struct {
	agent *ferry.Agent
	// owner keeps the server between its cases too, so that two clients don't disturb each other.
	owner *ferry.Peer
	open  *end
}

func (s *server) Owner() *ferry.Peer { return s.owner }

func (s *server) Release() error {
	s.owner = nil
	return s.closeCase()
}

func (s *server) closeCase() error {
	open := s.open
	if s.open = nil; open == nil {
		return nil
	}
	return open.close()
}

func (s *server) Answer(ctx context.Context, from *ferry.Peer, req request) (answer reply, err error) {
	switch {
	case req.Verb == verbOpen:
		answer.Keys, err = s.openCase(from, req.Case)
	case s.open == nil:
		err = errors.New("this client has no case open")
	case req.Verb == verbFill:
		s.open.fill(req.Batch)
	case req.Verb == verbRun:
		answer.Allocations, err = countAllocations(func() error { return s.open.respond(ctx, req.Batch) })
	case req.Verb == verbCheck:
		answer.Routes, err = s.open.fetchRoutes(), s.open.check(req.Batch)
	case req.Verb == verbClose:
		err = s.closeCase()
	default:
		err = fmt.Errorf("unknown request %q", req.Verb)
	}
	return answer, err
}

func (s *server) openCase(from *ferry.Peer, c Case) (keys []ferry.Key, err error) {
	if err := s.closeCase(); err != nil {
		return nil, err
	}
	if s.open, err = openEnd(s.agent, from, c, far); err != nil {
		return nil, err
	}
	s.owner = from
	return s.open.keys(), nil
}

// respond runs the far side's loop between its two signals.
func (e *end) respond(ctx context.Context, b batch) error {
	ctx, cancel := benchkit.WhileAlive(ctx, e.peer)
	defer cancel()
	signal := func() error { return e.peer.Send(ctx, signalTag, nil) }
	var err error
	if e.Test == Active {
		err = e.handleActive(ctx, b, signal)
	} else if err = signal(); err == nil {
		switch b.Mode {
		case latency:
			err = e.pong(ctx, b)
		case busy:
			err = e.echo(ctx)
		default:
			err = e.receiveTagged(ctx, b)
		}
	}
	if err != nil {
		return err
	}
	return signal()
}

// countAllocations counts those of the whole process, since ferry works in other goroutines too.
func countAllocations(work func() error) (int64, error) {
	before, beforeErr := benchkit.OwnUsage()
	err := work()
	after, afterErr := benchkit.OwnUsage()
	return after.Since(before).HeapObjects, errors.Join(err, beforeErr, afterErr)
}
