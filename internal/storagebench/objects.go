package storagebench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/s3url"
	"github.com/ferry/ferry/storage/object"
)

const (
	// requestTimeout bounds each request of a clean-up, which outlasts an interrupt.
	requestTimeout = 10 * time.Second
	// landingTime is allowed for a cancelled PUT that the server had already received in full.
	landingTime = time.Second
)

type objects struct {
	Workload
	bucket *s3url.Location
	client *s3.Client
	prefix string
	// versioned says that the bucket keeps what is overwritten or deleted.
	versioned bool
}

func claimPrefix(ctx context.Context, place string, w Workload) (scratch, error) {
	if w.Direct || w.Durable {
		return nil, errors.New("direct and durable are for files, not for objects")
	}
	bucket, err := s3url.Open(ctx, place)
	if err != nil {
		return nil, err
	}
	o := &objects{Workload: w, bucket: bucket, prefix: bucket.Prefix + scratchPrefix + rand.Text() + "/"}
	bucket.Blob.As(&o.client)
	if err := o.rehearseRemoval(context.WithoutCancel(ctx)); err != nil {
		_ = bucket.Close()
		return nil, fmt.Errorf("a trial delete in %s failed, so nothing was written: %w", o.path(), err)
	}
	return o, nil
}

// rehearseRemoval deletes a key that isn't there, to learn that the objects can be removed before any exists.
func (o *objects) rehearseRemoval(ctx context.Context) (err error) {
	if o.versioned, err = o.delete(ctx, o.key(0), nil); err != nil {
		return err
	}
	return o.removeVersions(ctx)
}

func (o *objects) path() string { return "s3://" + o.bucket.Name + "/" + o.prefix }

func (o *objects) key(number int) string { return o.prefix + strconv.Itoa(number) }

func (o *objects) open(ctx context.Context, agent *ferry.Agent, number int, _ ferry.Op) (*ferry.Region, error) {
	return o.bucket.Objects.Open(ctx, agent, o.key(number), &object.Options{Size: int64(o.Size), Depth: o.Depth})
}

func (o *objects) remove(ctx context.Context, number int) error {
	_, err := o.delete(ctx, o.key(number), nil)
	return err
}

func (o *objects) drain() error {
	time.Sleep(landingTime)
	return o.bucket.Objects.Close()
}

func (o *objects) release(ctx context.Context) error {
	return cmp.Or(o.removeVersions(ctx), o.bucket.Close())
}

func (o *objects) delete(ctx context.Context, key string, version *string) (leftMarker bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := o.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket.Name, Key: &key, VersionId: version})
	if err != nil {
		var refusal smithy.APIError
		if errors.As(err, &refusal) && refusal.ErrorCode() == "NoSuchKey" { // S3 itself calls this a success
			return false, nil
		}
		return false, cause(err)
	}
	return aws.ToBool(answer.DeleteMarker), nil
}

// removeVersions lists from the start each time, since it has deleted the version that a next page would follow.
func (o *objects) removeVersions(ctx context.Context) error {
	for more := o.versioned; more; {
		listing, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := o.client.ListObjectVersions(listing, &s3.ListObjectVersionsInput{Bucket: &o.bucket.Name, Prefix: &o.prefix})
		if cancel(); err != nil {
			return fmt.Errorf("list old versions: %w", cause(err))
		}
		var keys, versions []*string
		for _, v := range page.Versions {
			keys, versions = append(keys, v.Key), append(versions, v.VersionId)
		}
		for _, marker := range page.DeleteMarkers {
			keys, versions = append(keys, marker.Key), append(versions, marker.VersionId)
		}
		err = removeEach(ctx, len(keys), func(ctx context.Context, i int) error {
			_, err := o.delete(ctx, aws.ToString(keys[i]), versions[i])
			return err
		})
		if err != nil {
			return fmt.Errorf("delete old versions: %w", err)
		}
		more = aws.ToBool(page.IsTruncated) && len(keys) > 0
	}
	return nil
}

// cause leaves out the SDK's account of attempts and request IDs.
func cause(err error) error {
	var refusal smithy.APIError
	var network *url.Error
	switch {
	case errors.As(err, &refusal):
		return fmt.Errorf("%s: %s", refusal.ErrorCode(), refusal.ErrorMessage())
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer in %v", requestTimeout)
	case errors.As(err, &network):
		return network.Err
	}
	return err
}
