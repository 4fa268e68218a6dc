package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/folder"
)

// A catalog gives each reader a manifest made after it asked. Readers that ask together share one
// listing, and all readers of an unchanged tree share one manifest's memory.
type catalog struct {
	source folder.Source
	begun  atomic.Int64 // counts the listings

	mu       sync.Mutex // held while listing
	latest   folder.Manifest
	latestAt int64 // the value of begun for latest
}

func (c *catalog) list(ctx context.Context) (folder.Manifest, error) {
	askedAt := c.begun.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latestAt > askedAt {
		return c.latest, nil
	}
	at := c.begun.Add(1)
	manifest, err := c.source.List(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(manifest, c.latest) {
		c.latest = manifest
	}
	c.latestAt = at
	return c.latest, nil
}
