// Command prefill computes one prompt's KV cache, and lets the decode example pull it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ferry/ferry"
)

const blockSize, cacheBlocks = 32 << 10, 256

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	agent, err := ferry.New(ferry.Config{Name: "prefill"})
	if err != nil {
		return err
	}
	defer agent.Close()

	// The name lets peers look the key up, and the rights keep them from writing.
	cache, err := agent.Alloc(cacheBlocks*blockSize, &ferry.RegionOptions{Name: "kv", Prot: ferry.RemoteRead})
	if err != nil {
		return err
	}
	defer cache.Close(ctx)
	fmt.Println(agent.Ticket())

	prompt, err := agent.NextNotification(ctx)
	if err != nil {
		return err
	}
	blocks, err := compute(cache.Bytes(), strings.Fields(string(prompt.Data)))
	if err != nil {
		return err
	}
	reply, err := json.Marshal(blocks)
	if err != nil {
		return err
	}
	if err := prompt.From.Notify(ctx, reply); err != nil {
		return err
	}

	// The transfer needs nothing from this side. Its notification comes after the data has arrived.
	done, err := agent.NextNotification(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%q has pulled %d blocks, which are free again\n", done.From.Name(), len(blocks))
	return nil
}

// compute stands for the model: it puts each word in a block, scattered as in a paged cache.
func compute(cache []byte, words []string) ([]int, error) {
	if len(words) > cacheBlocks || slices.ContainsFunc(words, func(word string) bool { return len(word) > blockSize }) {
		return nil, fmt.Errorf("the cache holds %d words of %d bytes", cacheBlocks, blockSize)
	}
	blocks := rand.Perm(cacheBlocks)[:len(words)]
	for i, block := range blocks {
		copy(cache[block*blockSize:], words[i])
	}
	return blocks, nil
}
