// Command decode sends a prompt to the prefill example, and pulls the KV cache that it computes.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry"
)

const blockSize = 32 << 10

func main() {
	if len(os.Args) < 3 || os.Args[2] == "" {
		log.Fatal("usage: decode TICKET PROMPT...")
	}
	if err := run(os.Args[1], strings.Join(os.Args[2:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(ticket, prompt string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	agent, err := ferry.New(ferry.Config{Name: "decode"})
	if err != nil {
		return err
	}
	defer agent.Close()

	// Once for each peer: number the blocks of its cache.
	prefill, err := agent.Connect(ctx, ticket)
	if err != nil {
		return err
	}
	key, err := prefill.Lookup(ctx, "kv")
	if err != nil {
		return err
	}
	remote, err := blocksOf(key)
	if err != nil {
		return err
	}

	// For each prompt: learn which blocks hold it, and pull them in one transfer.
	picks, err := submit(ctx, agent, prefill, prompt)
	if err != nil {
		return err
	}
	cache, err := agent.Register(make([]byte, len(picks)*blockSize), nil)
	if err != nil {
		return err
	}
	local, err := blocksOf(cache.Key())
	if err != nil {
		return err
	}
	transfer, err := prefill.NewTransfer(ferry.Request{
		Op: ferry.Read, Local: local.All(), Remote: remote.Pick(picks), Notify: []byte("pulled"),
	})
	if err != nil {
		return err
	}
	if err := transfer.Post(ctx); err != nil {
		return err
	}
	// The blocks move in the background: a real decoder would work on other requests here.
	if err := transfer.Wait(); err != nil {
		return err
	}

	var words []string
	for block := range slices.Chunk(cache.Bytes(), blockSize) {
		words = append(words, string(bytes.TrimRight(block, "\x00")))
	}
	fmt.Printf("pulled %q by %s\n", words, transfer.Stats().Route)
	return nil
}

func blocksOf(key ferry.Key) (*ferry.List, error) {
	return ferry.NewList(ferry.Span{Key: key, Len: blockSize, Stride: blockSize, Count: key.Size() / blockSize})
}

// submit returns the numbers of the blocks in which prefill has put the prompt.
func submit(ctx context.Context, agent *ferry.Agent, prefill *ferry.Peer, prompt string) (blocks []int, err error) {
	if err := prefill.Notify(ctx, []byte(prompt)); err != nil {
		return nil, err
	}
	reply, err := agent.NextNotification(ctx)
	if err == nil {
		err = json.Unmarshal(reply.Data, &blocks)
	}
	return blocks, err
}
