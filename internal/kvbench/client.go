package kvbench

import (
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// A Client is the near side. It reads its agent's notifications, so the clients of one agent must
// take turns.
type Client struct {
	agent *ferry.Agent
	peer  *ferry.Peer
	call  func(context.Context, request) (reply, error)
}

// Connect reaches the agent on which a [Server] runs.
func Connect(ctx context.Context, agent *ferry.Agent, ticket string) (*Client, error) {
	caller, err := service.Connect(ctx, agent, ticket)
	if err != nil {
		return nil, err
	}
	return &Client{agent: agent, peer: caller.Peer, call: caller.Call}, nil
}

// FarUsage returns the usage of the far side's process.
func (c *Client) FarUsage(ctx context.Context) (benchkit.Usage, error) {
	answer, err := c.call(ctx, request{Verb: verbUsage})
	return answer.Usage, err
}
