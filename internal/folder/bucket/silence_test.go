package bucket

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/testkit"
)

func TestSilenceEndsARequestAndSlownessDoesNot(t *testing.T) {
	const limit = time.Second
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "silent") {
			<-r.Context().Done()
			return
		}
		for range 15 {
			_, _ = w.Write([]byte("x"))
			_ = http.NewResponseController(w).Flush()
			time.Sleep(limit / 10)
		}
	}))
	defer server.Close()
	client := s3.New(s3.Options{
		BaseEndpoint: &server.URL, Region: "here", UsePathStyle: true, Credentials: aws.AnonymousCredentials{},
		Retryer: aws.NopRetryer{}, HTTPClient: &http.Client{Transport: &http.Transport{}},
	})
	if !watchSilence(client, limit) {
		t.Fatal("the client can't be watched")
	}
	answer, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: aws.String("b"), Key: aws.String("slow")})
	testkit.Must(t, err)
	defer answer.Body.Close()
	if body, err := io.ReadAll(answer.Body); err != nil || !bytes.Equal(body, bytes.Repeat([]byte("x"), 15)) {
		t.Errorf("got %q, %v", body, err)
	}
	_, err = client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: aws.String("b"), Key: aws.String("silent")})
	if err == nil || !strings.Contains(cause(err).Error(), "the S3 server is silent") {
		t.Errorf("got %v", err)
	}
}
