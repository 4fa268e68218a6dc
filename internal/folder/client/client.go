// Package client pulls a served tree into a destination.
package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// A Client makes one pull. It needs an agent to itself, and lasts as long as that does.
type Client struct {
	agent  *ferry.Agent
	server *ferry.Peer
	slots  *ferry.Region

	// Manifest is the tree as the server found it during [Connect].
	Manifest folder.Manifest
	// Progress can be read at any time.
	Progress Progress
}

// Connect reaches the server and gets its manifest.
func Connect(ctx context.Context, agent *ferry.Agent, ticket string) (*Client, error) {
	server, err := agent.Connect(ctx, ticket)
	if err != nil {
		return nil, err
	}
	c := &Client{agent: agent, server: server}
	if err := c.whileConnected(ctx, c.greet); err != nil {
		return nil, err
	}
	return c, nil
}

// whileConnected runs work with a context that also ends when the server is lost.
func (c *Client) whileConnected(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-c.server.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := work(ctx)
	if lost := c.server.Err(); lost != nil && (errors.Is(err, context.Canceled) || errors.Is(err, ferry.ErrPeerLost)) {
		return fmt.Errorf("lost the server: %w", lost)
	}
	return err
}

func (c *Client) greet(ctx context.Context) error {
	_, err := c.server.Lookup(ctx, protocol.Service)
	if errors.Is(err, ferry.ErrNotFound) {
		return fmt.Errorf("the ticket leads to agent %q, which serves no folder", c.server.Name())
	} else if err != nil {
		return err
	}
	if c.slots, err = c.agent.Alloc(protocol.Slots*protocol.SlotSize, nil); err != nil {
		return err
	}
	key, err := c.slots.Key().MarshalBinary()
	if err != nil {
		return err
	}
	if err := c.server.Notify(ctx, protocol.Encode(protocol.Hello{Buffer: string(key)})); err != nil {
		return err
	}
	return c.receiveManifest(ctx)
}

func (c *Client) receiveManifest(ctx context.Context) error {
	var assembler protocol.Assembler
	for {
		message, err := c.receive(ctx)
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case protocol.Page:
			if err := assembler.Add(message); err != nil {
				return err
			}
		case protocol.Listed:
			c.Progress.offeredRoute = message.Route
			c.Manifest, err = assembler.Manifest()
			return err
		default:
			return outOfTurn(message)
		}
	}
}

// receive returns the server's next message, or its failure as an error.
func (c *Client) receive(ctx context.Context) (protocol.Message, error) {
	for {
		note, err := c.agent.NextNotification(ctx)
		if err != nil {
			return nil, err
		}
		if note.From != c.server {
			continue
		}
		message, err := protocol.Decode(note.Data)
		if err != nil {
			return nil, fmt.Errorf("from the server: %w", err)
		}
		if failure, ok := message.(protocol.Failure); ok {
			return nil, fmt.Errorf("at the server: %s", failure.Cause)
		}
		return message, nil
	}
}

func outOfTurn(message protocol.Message) error {
	return fmt.Errorf("from the server: %w: %T out of turn", protocol.ErrMalformed, message)
}
