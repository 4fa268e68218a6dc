package benchkit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// A Caller makes a service's requests. It reads its agent's notifications, so the callers of one
// agent must take turns.
type Caller[Request, Reply any] struct {
	Peer     *ferry.Peer
	agent    *ferry.Agent
	requests int
}

// Connect reaches the agent on which [Service.Serve] runs.
func (s Service[Request, Reply]) Connect(ctx context.Context, agent *ferry.Agent, ticket string) (*Caller[Request, Reply], error) {
	peer, err := agent.Connect(ctx, ticket)
	if err != nil {
		return nil, err
	}
	if _, err = peer.Lookup(ctx, s.regionName()); errors.Is(err, ferry.ErrNotFound) {
		return nil, fmt.Errorf("agent %q does not serve this version of `%s`", peer.Name(), s.Name)
	} else if err != nil {
		return nil, err
	}
	return &Caller[Request, Reply]{Peer: peer, agent: agent}, nil
}

// Call sends a request and waits for its reply.
func (c *Caller[Request, Reply]) Call(ctx context.Context, req Request) (none Reply, _ error) {
	c.requests++
	data, err := json.Marshal(envelope[Request]{Number: c.requests, Body: req})
	if err == nil {
		err = c.Peer.Notify(ctx, data)
	}
	if err != nil {
		return none, err
	}
	for {
		note, err := nextNotification(ctx, c.agent, c.Peer)
		if err != nil {
			return none, err
		}
		if note.From != c.Peer {
			continue
		}
		var reply envelope[Reply]
		switch err := json.Unmarshal(note.Data, &reply); {
		case err != nil:
			return none, fmt.Errorf("the far side's reply: %w", err)
		case reply.Number != c.requests: // to a call that was cancelled
		case reply.Error != "":
			return none, fmt.Errorf("the far side: %s", reply.Error)
		default:
			return reply.Body, nil
		}
	}
}
