// Package azure is package object's provider for Azure Blob Storage.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"

	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/internal/service"
)

// Provider is for a bucket from gocloud.dev/blob/azureblob.
func Provider() object.Provider { return service.Provide(provider{blocks}) }

type provider struct{ service.Streamed }

// mostBuffered bounds the SDK's buffers for one upload.
const mostBuffered = 256 << 20

func blocks(size int64, depth int) (bufferBytes, buffers int) {
	bufferBytes = int(service.ScaledPart(size, blockblob.MaxBlocks))
	return bufferBytes, min(depth, mostBuffered/bufferBytes)
}

func (provider) Name() string { return "Azure Blob Storage" }

func (provider) Serves(bucket *blob.Bucket) bool { return bucket.As(new(*container.Client)) }

// ReadContext keeps net/http from unpacking a blob with Content-Encoding: gzip. It doesn't know the
// SDK's own header for a range.
func (provider) ReadContext(ctx context.Context) context.Context {
	return policy.WithHTTPHeader(ctx, http.Header{"Accept-Encoding": {"identity"}})
}

func (provider) BeforeRead(as func(any) bool, version string) error {
	var request *azblob.DownloadStreamOptions
	if !as(&request) {
		return errors.New("azureblob does not show its GET request")
	}
	if version != "" {
		request.AccessConditions = &azblob.AccessConditions{
			ModifiedAccessConditions: &azblob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))},
		}
	}
	return nil
}

func (provider) Answer(r *blob.Reader) (answer service.Answer) {
	var response azblob.DownloadStreamResponse
	if r.As(&response); response.ETag != nil {
		answer.Version = string(*response.ETag)
	}
	if response.ContentRange != nil {
		answer.Offset = service.RangeStart(*response.ContentRange)
	}
	return answer
}

func (provider) Refusal(err error) service.Refusal {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return service.Refusal{}
	}
	return service.Refusal{Status: answer.StatusCode, Reason: fmt.Sprintf("%d %s", answer.StatusCode, answer.ErrorCode)}
}
