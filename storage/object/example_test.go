package object_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob/s3blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/s3"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An object is read into memory. A local server stands in for S3.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("the weights"))
	}))
	defer server.Close()
	client := awss3.New(awss3.Options{BaseEndpoint: &server.URL, UsePathStyle: true, Region: "us-east-1"})

	ctx := context.Background()
	models, err := s3blob.OpenBucket(ctx, client, "models", nil)
	check(err)
	defer models.Close()
	bucket, err := object.New(models, s3.Provider())
	check(err)
	defer bucket.Close()
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()

	weights, err := bucket.Open(ctx, agent, "gpt2/model.safetensors", nil)
	check(err)
	memory, err := agent.Register(make([]byte, weights.Key().Size()), nil)
	check(err)
	check(agent.Self().Read(ctx, memory.Key().Span(), weights.Key().Span()))
	fmt.Printf("%s\n", memory.Bytes())
	// Output: the weights
}
