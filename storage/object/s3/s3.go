// Package s3 is package object's provider for S3, and for servers that speak its protocol.
package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"

	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/internal/service"
)

// Provider is for a bucket from gocloud.dev/blob/s3blob.
func Provider() object.Provider { return service.Provide(provider{}) }

type provider struct{}

func (provider) Name() string { return "S3" }

func (provider) Serves(bucket *blob.Bucket) bool { return bucket.As(new(*awss3.Client)) }

func (provider) ReadContext(ctx context.Context) context.Context { return ctx }

func (provider) BeforeRead(as func(any) bool, version string) error {
	var request *awss3.GetObjectInput
	var options *[]func(*awss3.Options)
	if !as(&request) || !as(&options) {
		return errors.New("s3blob does not show its GET request")
	}
	if version != "" {
		request.IfMatch = &version
	}
	// A range has no checksum, and the SDK would say so on standard error for each.
	*options = append(*options, func(o *awss3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	return nil
}

func (provider) Answer(r *blob.Reader) service.Answer {
	var response awss3.GetObjectOutput
	r.As(&response)
	return service.Answer{Version: aws.ToString(response.ETag), Offset: service.RangeStart(aws.ToString(response.ContentRange))}
}

// statuses are for the codes that come with a status that doesn't tell their kind.
var statuses = map[string]int{
	"ExpiredToken":                   http.StatusForbidden,
	"InvalidToken":                   http.StatusForbidden,
	"AuthorizationHeaderMalformed":   http.StatusForbidden,
	"EntityTooLarge":                 http.StatusRequestEntityTooLarge,
	"KeyTooLongError":                http.StatusRequestEntityTooLarge,
	"QuotaExceeded":                  http.StatusInsufficientStorage,
	"XMinioAdminBucketQuotaExceeded": http.StatusInsufficientStorage,
	"SlowDown":                       http.StatusTooManyRequests,
}

func (provider) Refusal(err error) service.Refusal {
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	reason, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return service.Refusal{}
	}
	status := response.HTTPStatusCode()
	text := fmt.Sprintf("%d %s", status, reason.ErrorCode())
	if message := reason.ErrorMessage(); message != "" && message != reason.ErrorCode() {
		text += ": " + message
	}
	if region := response.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && status/100 == 3 {
		text += " (the bucket's region is " + region + ")"
	}
	if better, ok := statuses[reason.ErrorCode()]; ok {
		status = better
	}
	return service.Refusal{Status: status, Reason: text}
}
