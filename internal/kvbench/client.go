package kvbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// A Client is the near side. It reads its agent's notifications, so the clients of one agent must
// take turns.
type Client struct {
	agent    *ferry.Agent
	peer     *ferry.Peer
	requests int
}

// Connect reaches the agent on which [Serve] runs.
func Connect(ctx context.Context, agent *ferry.Agent, ticket string) (*Client, error) {
	peer, err := agent.Connect(ctx, ticket)
	if err != nil {
		return nil, err
	}
	if _, err = peer.Lookup(ctx, serviceName); errors.Is(err, ferry.ErrNotFound) {
		return nil, fmt.Errorf("agent %q does not serve this version of the KV benchmark", peer.Name())
	} else if err != nil {
		return nil, err
	}
	return &Client{agent: agent, peer: peer}, nil
}

// FarUsage returns the usage of the far side's process.
func (c *Client) FarUsage(ctx context.Context) (Usage, error) {
	answer, err := c.call(ctx, request{Verb: verbUsage})
	return answer.Usage, err
}

func (c *Client) call(ctx context.Context, req request) (reply, error) {
	c.requests++
	req.Number = c.requests
	data, err := json.Marshal(req)
	if err == nil {
		err = c.peer.Notify(ctx, data)
	}
	if err != nil {
		return reply{}, err
	}
	for {
		note, err := nextNotification(ctx, c.agent, c.peer)
		if err != nil {
			return reply{}, err
		}
		if note.From != c.peer {
			continue
		}
		var answer reply
		switch err := json.Unmarshal(note.Data, &answer); {
		case err != nil:
			return reply{}, fmt.Errorf("the far side's reply: %w", err)
		case answer.Number != req.Number: // to a call that was cancelled
		case answer.Error != "":
			return reply{}, fmt.Errorf("the far side: %s", answer.Error)
		default:
			return answer, nil
		}
	}
}
