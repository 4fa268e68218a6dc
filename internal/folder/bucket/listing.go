package bucket

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// A version is what a key held when it was listed.
type version struct {
	// path is the key without the prefix. It may be any text.
	path string
	size int64
	etag string
}

// bare drops an ETag's quotes, on which one server's answers may disagree.
func bare(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

const fullPage = 1000

// objects yields everything below the prefix, in no promised order. An error ends it.
func (p *place) objects(ctx context.Context, pageSize int32) iter.Seq2[version, error] {
	return func(yield func(version, error) bool) {
		// XML can't carry most control characters, so the keys are asked for encoded.
		request := &s3.ListObjectsV2Input{Bucket: &p.bucket, Prefix: &p.prefix, MaxKeys: &pageSize, EncodingType: types.EncodingTypeUrl}
		for {
			page, err := p.client.ListObjectsV2(ctx, request)
			if err != nil {
				yield(version{}, err)
				return
			}
			for _, listed := range page.Contents {
				found, err := p.decode(listed, page.EncodingType)
				if !yield(found, err) || err != nil {
					return
				}
			}
			if !aws.ToBool(page.IsTruncated) {
				return
			}
			// The SDK's paginator would take this for the end, and a part of the tree for all of it.
			if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(request.ContinuationToken) {
				yield(version{}, errors.New("the S3 server cut the listing short, and doesn't say how to go on"))
				return
			}
			request.ContinuationToken = page.NextContinuationToken
		}
	}
}

func (p *place) decode(listed types.Object, encoding types.EncodingType) (found version, err error) {
	key := aws.ToString(listed.Key)
	if encoding == types.EncodingTypeUrl {
		if key, err = url.QueryUnescape(key); err != nil {
			return version{}, err
		}
	}
	path, below := strings.CutPrefix(key, p.prefix)
	if !below {
		return version{}, fmt.Errorf("the S3 server lists %q, which lacks the prefix", key)
	}
	return version{path: path, size: aws.ToInt64(listed.Size), etag: bare(listed.ETag)}, nil
}

// isObject says whether the prefix, without its slash, is known to be an object's key. Whoever may
// list only below the prefix can't know.
func (p *place) isObject(ctx context.Context) bool {
	if p.prefix == "" {
		return false
	}
	key := *p
	key.prefix = strings.TrimSuffix(p.prefix, "/")
	for first, err := range key.objects(ctx, 1) {
		return err == nil && first.path == ""
	}
	return false
}
