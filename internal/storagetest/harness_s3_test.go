package storagetest

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/seaweed"
	"github.com/ferry/ferry/storage/object/s3"
)

var seaweedS3 = &provider{name: "s3", program: seaweed.Program, Provider: s3.Provider(), launch: launchSeaweed, pins: hasIfMatch, checksKeys: true}

func hasIfMatch(r *http.Request) bool { return r.Header.Get("If-Match") != "" }

func launchSeaweed(dir string) (*server, error) {
	weed, err := seaweed.Launch(dir)
	if err != nil {
		return nil, err
	}
	s := &server{Process: weed.Process, bucket: seaweed.Bucket, stop: weed.Stop}
	s.open = func(t *testing.T, client *http.Client, name string, goodKeys bool) *blob.Bucket {
		options := weed.Client().Options()
		if options.HTTPClient = client; !goodKeys {
			options.Credentials = credentials.NewStaticCredentialsProvider("wrong", "wrong", "")
		}
		bucket, err := s3blob.OpenBucket(t.Context(), awss3.New(options), name, nil)
		testkit.Must(t, err)
		return bucket
	}
	s.unfinished = func(t *testing.T, bucket *blob.Bucket, prefix string) (keys []string) {
		var client *awss3.Client
		bucket.As(&client)
		listed, err := client.ListMultipartUploads(context.Background(), &awss3.ListMultipartUploadsInput{Bucket: &s.bucket})
		testkit.Must(t, err)
		for _, upload := range listed.Uploads {
			if strings.HasPrefix(*upload.Key, prefix) {
				keys = append(keys, *upload.Key)
			}
		}
		return keys
	}
	return s, nil
}
