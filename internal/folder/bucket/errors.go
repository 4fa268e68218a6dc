package bucket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

// describe names the object or prefix, and the cause without the SDK's layers around it.
func (p *place) describe(action, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("can't %s %q: %w", action, p.url(path), cause(err))
}

func cause(err error) error {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal(answer)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		if failure.Timeout() {
			return fmt.Errorf("the S3 server is silent: %w", failure)
		}
		return fmt.Errorf("no connection to the S3 server: %w", failure)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("no connection to the S3 server: %w", err)
	}
	return err
}

func refusal(answer smithy.APIError) error {
	switch code := answer.ErrorCode(); code {
	case "NoSuchBucket":
		return errors.New("the bucket does not exist")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		return fmt.Errorf("the credentials are refused (%s)", code)
	case "PermanentRedirect":
		return errors.New("the bucket is in another region; set AWS_REGION")
	default:
		return errors.New(strings.TrimSuffix(code+": "+answer.ErrorMessage(), ": "))
	}
}

// status returns the HTTP status with which the server refused a request, or 0.
func status(err error) int {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode() >= http.StatusBadRequest {
		return answer.HTTPStatusCode()
	}
	return 0
}
