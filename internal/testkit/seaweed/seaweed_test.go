package seaweed_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/seaweed"
)

// Other tests prove nothing unless the server refuses bad keys and shows its uploads.
func TestServerChecksKeysAndListsUploads(t *testing.T) {
	testkit.CheckLeaks(t)
	server := seaweed.Start(t)

	upload := &s3.CreateMultipartUploadInput{Bucket: aws.String(seaweed.Bucket), Key: aws.String("unfinished")}
	_, err := server.Client().CreateMultipartUpload(t.Context(), upload)
	testkit.Must(t, err)
	_, err = server.Client().CreateMultipartUpload(t.Context(), upload, func(o *s3.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider("wrong", "wrong", "")
	})
	if err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("wrong keys got %v, want 403", err)
	}
	if keys, err := server.Uploads(); err != nil || !slices.Equal(keys, []string{"unfinished"}) {
		t.Errorf("uploads are %q, %v", keys, err)
	}
}
