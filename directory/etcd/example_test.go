package etcd_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/directory/etcd"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One agent publishes its name, and another connects by it. It needs an etcd at $ETCD_ENDPOINT.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{os.Getenv("ETCD_ENDPOINT")}})
	check(err)
	defer client.Close()
	directory, err := etcd.New(client, nil)
	check(err)
	defer directory.Close()

	prefill, err := ferry.New(ferry.Config{Name: "prefill-0", Secret: "the cluster's"})
	check(err)
	defer prefill.Close()
	_, err = directory.Publish(ctx, prefill)
	check(err)

	decode, err := ferry.New(ferry.Config{Secret: "the cluster's"})
	check(err)
	defer decode.Close()
	peer, err := directory.Connect(ctx, decode, "prefill-0")
	check(err)
	fmt.Println("connected to", peer.Name())
}
