package ferry_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ferry/ferry"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One agent publishes memory under a name, and another reads it. They would usually be in
// different processes, with only the ticket passed between them.
func Example() {
	ctx := context.Background()

	owner, err := ferry.New(ferry.Config{})
	check(err)
	defer owner.Close()
	_, err = owner.Register([]byte("hello, ferry"), &ferry.RegionOptions{Name: "greeting", Prot: ferry.RemoteRead})
	check(err)

	reader, err := ferry.New(ferry.Config{})
	check(err)
	defer reader.Close()
	peer, err := reader.Connect(ctx, owner.Ticket())
	check(err)
	key, err := peer.Lookup(ctx, "greeting")
	check(err)
	local, err := reader.Alloc(key.Size(), nil)
	check(err)
	defer local.Close(ctx)

	check(peer.Read(ctx, local.Key().Span(), key.Span()))
	fmt.Printf("%s\n", local.Bytes())
	// Output: hello, ferry
}

// A list numbers a pool's blocks once. Each transfer picks some, and notifies when they have landed.
func ExamplePeer_NewTransfer() {
	ctx := context.Background()
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()

	pool, err := agent.Register([]byte("aaaabbbbcccc........"), nil)
	check(err)
	blocks, err := ferry.NewList(ferry.Span{Key: pool.Key(), Len: 4, Stride: 4, Count: 5})
	check(err)
	transfer, err := agent.Self().NewTransfer(ferry.Request{
		Op:     ferry.Write,
		Local:  blocks.Pick([]int{2, 0}),
		Remote: blocks.Pick([]int{3, 4}),
		Notify: []byte("request 7"),
	})
	check(err)
	check(transfer.Post(ctx))

	notification, err := agent.NextNotification(ctx)
	check(err)
	fmt.Printf("%s: %s\n", notification.Data, pool.Bytes())
	check(transfer.Wait())
	fmt.Println(transfer.Stats().Bytes, "bytes by", transfer.Stats().Route)
	// Output:
	// request 7: aaaabbbbccccccccaaaa
	// 8 bytes by self
}

// A symmetric region has the same key on every agent, so no key needs to be exchanged.
func ExampleRegionOptions_symmetric() {
	var keys []ferry.Key
	for range 2 {
		agent, err := ferry.New(ferry.Config{})
		check(err)
		defer agent.Close()
		pool, err := agent.Register(make([]byte, 4096), &ferry.RegionOptions{Name: "pool", Symmetric: true})
		check(err)
		keys = append(keys, pool.Key())
	}
	fmt.Println(keys[0] == keys[1])
	// Output: true
}

func ExampleError() {
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	pool, err := agent.Register(make([]byte, 4096), nil)
	check(err)

	_, err = ferry.NewList(ferry.Span{Key: pool.Key(), Len: 1024, Stride: 1024, Count: 8})
	if failure, ok := errors.AsType[*ferry.Error](err); ok {
		fmt.Println(errors.Is(err, ferry.ErrOutOfRange), "from block", failure.Block)
	}
	// Output: true from block 4
}
