// Package bucket has the source and the destination for a prefix of an S3 bucket.
//
// A file of several parts is written through storage/object. What takes one request goes to the S3
// client itself: a pull needs every read pinned to the version that was listed, the exact keys, and
// empty objects, none of which a region gives.
package bucket

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/internal/s3url"
)

// maxRequests bounds the parts of a place that are being read or stored at once.
const maxRequests = 32

// A place is a prefix of a bucket, which stands for a folder.
type place struct {
	location *s3url.Location
	client   *s3.Client
	// prefix is empty or ends in a slash.
	bucket, prefix string
	turns          *semaphore.Weighted
}

// openPlace sends nothing to the bucket.
func openPlace(ctx context.Context, url string) (*place, error) {
	location, err := s3url.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	p := &place{location: location, bucket: location.Name, prefix: location.Prefix, turns: semaphore.NewWeighted(maxRequests)}
	if !location.Blob.As(&p.client) || !watchSilence(p.client, silence) {
		return nil, errors.Join(errors.New("the S3 client's connections can't be watched"), location.Close())
	}
	return p, nil
}

// url names a path below the prefix as the user knows it.
func (p *place) url(path string) string { return "s3://" + p.bucket + "/" + p.prefix + path }

// each calls do for every item, several at once, and stops at the first error.
func each[T any](ctx context.Context, p *place, items []T, do func(context.Context, *T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range items {
		if p.turns.Acquire(groupCtx, 1) != nil {
			break
		}
		group.Go(func() error {
			defer p.turns.Release(1)
			return do(groupCtx, &items[i])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
