//go:build emulators

package storagetest

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"testing"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/option"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
	"github.com/ferry/ferry/storage/object/azure"
	"github.com/ferry/ferry/storage/object/gcs"
)

// These have a tag of their own, since their SDKs take minutes to build.
func init() {
	providers = append(providers,
		&provider{name: "gcs", program: "fake-gcs-server", Provider: gcs.Provider(), launch: launchGCS, pins: hasGeneration},
		&provider{name: "azure", program: "azurite-blob", Provider: azure.Provider(), launch: launchAzurite, pins: hasIfMatch, checksKeys: true})
}

const emulatedBucket = "shelf"

func hasGeneration(r *http.Request) bool { return r.Header.Get("X-Goog-If-Generation-Match") != "" }

func launchGCS(dir string) (s *server, err error) {
	if err := os.MkdirAll(dir+"/seed/"+emulatedBucket, 0o700); err != nil {
		return nil, err
	}
	var host string
	s = &server{bucket: emulatedBucket, stop: func() { s.Kill() }}
	s.Process, err = daemon.OnFreePorts(1, func(ports []int) (*daemon.Process, error) {
		host = fmt.Sprint("127.0.0.1:", ports[0])
		return daemon.Start(dir, daemon.Answers("http://"+host+"/storage/v1/b/"+emulatedBucket, http.StatusOK), "fake-gcs-server",
			"-scheme=http", "-host=127.0.0.1", fmt.Sprint("-port=", ports[0]), "-public-host="+host, "-external-url=http://"+host,
			"-backend=memory", "-data=seed", "-log-level=error")
	})
	s.open = func(t *testing.T, client *http.Client, name string, _ bool) *blob.Bucket {
		t.Setenv("STORAGE_EMULATOR_HOST", host) // also keeps the SDK from looking for credentials
		sdk, err := storage.NewClient(context.Background(), option.WithHTTPClient(client))
		testkit.Must(t, err)
		bucket, err := gcsblob.OpenBucket(t.Context(), nil, name, &gcsblob.Options{Client: sdk})
		testkit.Must(t, err)
		return bucket
	}
	return s, err
}

func launchAzurite(dir string) (s *server, err error) {
	var address string
	connect := func(client *http.Client, name, key string) (*container.Client, error) {
		credential, err := container.NewSharedKeyCredential("dummy", base64.StdEncoding.EncodeToString([]byte(key)))
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address+"/dummy/"+name, credential,
			&container.ClientOptions{ClientOptions: policy.ClientOptions{Transport: client}})
	}
	s = &server{bucket: emulatedBucket, stop: func() { s.Kill() }}
	s.Process, err = daemon.OnFreePorts(1, func(ports []int) (*daemon.Process, error) {
		address = fmt.Sprint("http://127.0.0.1:", ports[0])
		return daemon.Start(dir, daemon.Answers(address+"/", http.StatusBadRequest), "env",
			"AZURITE_ACCOUNTS=dummy:"+base64.StdEncoding.EncodeToString([]byte("right")), "azurite-blob", "--disableTelemetry",
			"--blobHost=127.0.0.1", fmt.Sprint("--blobPort=", ports[0]), "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	})
	if err != nil {
		return nil, err
	}
	s.open = func(t *testing.T, client *http.Client, name string, goodKeys bool) *blob.Bucket {
		sdk, err := connect(client, name, map[bool]string{true: "right", false: "wrong"}[goodKeys])
		testkit.Must(t, err)
		bucket, err := azureblob.OpenBucket(t.Context(), sdk, nil)
		testkit.Must(t, err)
		return bucket
	}
	sdk, err := connect(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, emulatedBucket, "right")
	if err == nil {
		_, err = sdk.Create(context.Background(), nil)
	}
	return s, err
}
