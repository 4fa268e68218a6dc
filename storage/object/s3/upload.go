package s3

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"

	"github.com/ferry/ferry/storage/object/internal/service"
)

// Writes go through the bucket's client and not through blob.Writer, which loses its abort on a
// cancelled context, copies every object into new buffers, and prints to the standard logger.

const mostParts = 10_000

func (provider) Parts(size int64, depth int) (int64, int) {
	return service.ScaledPart(size, mostParts), depth
}

// A target is an object as the bucket would write it: with its name, prefix, escapes and encryption.
type target struct {
	client *awss3.Client
	*transfermanager.UploadObjectInput
}

var errOnlyAsking = errors.New("ferry sends this object itself")

func locate(ctx context.Context, bucket *blob.Bucket, key string) (target, error) {
	var t target
	_, err := bucket.NewWriter(ctx, key, &blob.WriterOptions{
		ContentType: service.ContentType,
		BeforeWrite: func(as func(any) bool) error {
			if !as(&t.UploadObjectInput) {
				return errors.New("s3blob does not show its upload request")
			}
			return errOnlyAsking
		},
	})
	if !errors.Is(err, errOnlyAsking) {
		return t, err
	}
	bucket.As(&t.client)
	return t, nil
}

func (provider) Put(ctx context.Context, bucket *blob.Bucket, key string, data []byte) error {
	t, err := locate(ctx, bucket, key)
	if err != nil {
		return err
	}
	_, err = t.client.PutObject(ctx, &awss3.PutObjectInput{
		Bucket: t.Bucket, Key: t.Key, ContentType: t.ContentType, Body: bytes.NewReader(data),
		ServerSideEncryption: types.ServerSideEncryption(t.ServerSideEncryption), SSEKMSKeyId: t.SSEKMSKeyID,
	})
	return err
}

type upload struct {
	target
	id       *string
	checksum types.ChecksumAlgorithm
	// Each Send sets its own.
	parts []types.CompletedPart
}

func (provider) Begin(ctx context.Context, bucket *blob.Bucket, key string, size int64, _ int) (service.Upload, error) {
	t, err := locate(ctx, bucket, key)
	if err != nil {
		return nil, err
	}
	u := &upload{target: t, parts: make([]types.CompletedPart, (size-1)/service.ScaledPart(size, mostParts)+1)}
	// The client will add a checksum to each part, which the upload must then expect.
	if t.client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported {
		u.checksum = types.ChecksumAlgorithmCrc32
	}
	created, err := t.client.CreateMultipartUpload(ctx, &awss3.CreateMultipartUploadInput{
		Bucket: t.Bucket, Key: t.Key, ContentType: t.ContentType, ChecksumAlgorithm: u.checksum,
		ServerSideEncryption: types.ServerSideEncryption(t.ServerSideEncryption), SSEKMSKeyId: t.SSEKMSKeyID,
	})
	if err != nil {
		return nil, err
	}
	u.id = created.UploadId
	return u, nil
}

func (u *upload) Send(ctx context.Context, index int, data []byte) error {
	number := aws.Int32(int32(index + 1))
	sent, err := u.client.UploadPart(ctx, &awss3.UploadPartInput{
		Bucket: u.Bucket, Key: u.Key, UploadId: u.id, PartNumber: number,
		ChecksumAlgorithm: u.checksum, Body: bytes.NewReader(data),
	})
	if err != nil {
		return err
	}
	u.parts[index] = types.CompletedPart{PartNumber: number, ETag: sent.ETag}
	if u.checksum != "" {
		u.parts[index].ChecksumCRC32 = sent.ChecksumCRC32
	}
	return nil
}

// A boundedRetryer starts no further attempt once its context has ended.
type boundedRetryer struct {
	aws.Retryer
	ctx context.Context
}

func (r boundedRetryer) GetAttemptToken(context.Context) (func(error) error, error) {
	return func(error) error { return nil }, r.ctx.Err()
}

func (u *upload) Complete(ctx, sending context.Context) error {
	_, err := u.client.CompleteMultipartUpload(ctx, &awss3.CompleteMultipartUploadInput{
		Bucket: u.Bucket, Key: u.Key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
	}, func(o *awss3.Options) { o.Retryer = boundedRetryer{o.Retryer, sending} })
	return err
}

func (u *upload) Abort(ctx context.Context) error {
	_, err := u.client.AbortMultipartUpload(ctx, &awss3.AbortMultipartUploadInput{Bucket: u.Bucket, Key: u.Key, UploadId: u.id})
	if (provider{}).Refusal(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}
