package object

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage"
)

const statDepth = 32

// Stat says whether each object exists and how large it is, with 32 requests at a time. Trouble
// with a key, the bucket or the server is in the Err of each key that it concerns. Stat itself
// fails only if ctx ends or the Bucket is closed.
func (b *Bucket) Stat(ctx context.Context, keys []string) ([]storage.Info, error) {
	if err := b.check(ctx); err != nil {
		return nil, wrap("stat objects", err)
	}
	findBucket := sync.OnceValue(func() error { return b.findBucket(ctx) })
	infos := make([]storage.Info, len(keys))
	var requests errgroup.Group
	requests.SetLimit(statDepth)
	for i, key := range keys {
		if ctx.Err() != nil {
			break
		}
		requests.Go(func() error {
			infos[i] = b.stat(ctx, key, findBucket)
			infos[i].Err = wrap("stat objects", named(key, infos[i].Err))
			return nil
		})
	}
	_ = requests.Wait()
	if err := ctx.Err(); err != nil {
		return nil, wrap("stat objects", err)
	}
	return infos, nil
}

func (b *Bucket) stat(ctx context.Context, key string, findBucket func() error) storage.Info {
	if err := checkKey(key); err != nil {
		return storage.Info{Err: err}
	}
	attributes, err := b.blob.Attributes(ctx, key)
	if err == nil {
		return storage.Info{Exists: true, Size: attributes.Size}
	}
	if err = b.explain(ctx, err); errors.Is(err, ferry.ErrNotFound) {
		err = findBucket()
	}
	return storage.Info{Err: err}
}
