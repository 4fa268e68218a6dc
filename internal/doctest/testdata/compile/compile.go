// Package compile has the examples that need a cloud, etcd or a GPU.
package compile

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"gocloud.dev/blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/directory/etcd"
	"github.com/ferry/ferry/storage/object"
	"github.com/ferry/ferry/storage/object/s3"
)

func check(...any) {}

func _(ctx context.Context, client *clientv3.Client, secret string) {
	//block docs/discovery.md 1
}

func _(ctx context.Context, agent *ferry.Agent) {
	//block docs/objects.md 1
}

func _(ctx context.Context, t *ferry.Transfer, pointer, stream uintptr, size int64) {
	//block docs/gpu.md 1
}
