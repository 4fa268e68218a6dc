package ferry_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// An agent with a secret of its own leaves it out of its ticket, so only those who share it get in.
func ExampleAgent_Connect() {
	server, err := ferry.New(ferry.Config{Name: "server", Secret: "the cluster's"})
	check(err)
	defer server.Close()

	for _, secret := range []string{"the cluster's", "a guess"} {
		client, err := ferry.New(ferry.Config{Secret: secret})
		check(err)
		defer client.Close()
		if peer, err := client.Connect(context.Background(), server.Ticket()); errors.Is(err, ferry.ErrAuth) {
			fmt.Println("refused")
		} else {
			check(err)
			fmt.Println("connected to", peer.Name())
		}
	}
	// Output:
	// connected to server
	// refused
}

// A transfer is checked once, and can then run any number of times.
func ExampleTransfer_Post() {
	ctx := context.Background()
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	pool, err := agent.Alloc(8, nil)
	check(err)
	defer pool.Close(ctx)
	halves, err := ferry.NewList(ferry.Span{Key: pool.Key(), Len: 4, Stride: 4, Count: 2})
	check(err)
	transfer, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Write, Local: halves.Pick([]int{0}), Remote: halves.Pick([]int{1})})
	check(err)

	for _, word := range []string{"tick", "tock"} {
		copy(pool.Bytes(), word)
		check(transfer.Post(ctx))
		check(transfer.Wait())
		fmt.Printf("%s\n", pool.Bytes())
	}
	// Output:
	// ticktick
	// tocktock
}

// Prepare takes the cost of first use off the first transfer, and finds a stale key early.
func ExamplePeer_Prepare() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()
	pool, err := server.Alloc(4096, nil)
	check(err)
	blocks, err := ferry.NewList(pool.Key().Span())
	check(err)
	fmt.Println("open:", toServer.Prepare(ctx, blocks))

	check(pool.Close(ctx))
	fmt.Println("stale:", errors.Is(toServer.Prepare(ctx, blocks), ferry.ErrStale))
	// Output:
	// open: <nil>
	// stale: true
}

func ExampleAgent_Metrics() {
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	source, err := agent.Register([]byte("cargo"), nil)
	check(err)
	target, err := agent.Register(make([]byte, 5), nil)
	check(err)
	check(agent.Self().Write(context.Background(), source.Key().Span(), target.Key().Span()))

	metrics := agent.Metrics()
	fmt.Println(metrics.Regions, "regions")
	for _, traffic := range metrics.Traffic {
		fmt.Println(traffic.Op, "of", traffic.Bytes, "bytes on", traffic.Route)
	}
	// Output:
	// 2 regions
	// write of 5 bytes on self
}

// A region without a name is open only to those who were sent its key.
func ExampleKey_MarshalText() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()
	inbox, err := server.Register(make([]byte, 64), nil)
	check(err)
	word, err := inbox.Key().MarshalText()
	check(err)

	var key ferry.Key
	check(key.UnmarshalText(word))
	old, err := toServer.FetchAdd(ctx, key, 0, 1)
	check(err)
	fmt.Println(key.Size(), "bytes, starting with", old)
	// Output: 64 bytes, starting with 0
}

// Once Close has returned nil, the memory is out of reach of every key.
func ExampleRegion_Close() {
	ctx := context.Background()
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	source, err := agent.Register([]byte("new"), nil)
	check(err)
	memory := []byte("old")
	target, err := agent.Register(memory, nil)
	check(err)

	check(target.Close(ctx))
	err = agent.Self().Write(ctx, source.Key().Span(), target.Key().Span())
	fmt.Printf("%t %s\n", errors.Is(err, ferry.ErrStale), memory)
	// Output: true old
}

func ExamplePeer_Notify() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	check(toServer.Notify(ctx, []byte("blocks 3 and 4 are free")))
	notification, err := server.NextNotification(ctx)
	check(err)
	fmt.Printf("%s: %s\n", notification.From.Name(), notification.Data)
	// Output: client: blocks 3 and 4 are free
}

// Costs says which route a transfer would take, before there is any memory for it.
func ExamplePeer_Costs() {
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()

	costs, err := agent.Self().Costs(ferry.Query{Blocks: 8192, BlockSize: 32 << 10})
	check(err)
	for _, cost := range costs {
		if cost.Chosen {
			fmt.Println(cost.Route, cost.Duration > 0)
		}
	}
	// Output: self true
}
