package rdma_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/rdma"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Without the device that it asks for an agent still works, and Routes says what is in the way.
func ExampleNew() {
	ctx := context.Background()
	config := ferry.Config{Drivers: []ferry.Driver{rdma.New(&rdma.Options{Devices: []string{"absent0"}})}}
	server, err := ferry.New(config)
	check(err)
	defer server.Close()
	client, err := ferry.New(config)
	check(err)
	defer client.Close()

	peer, err := client.Connect(ctx, server.Ticket())
	check(err)
	routes, err := peer.Routes(ctx)
	check(err)
	for _, r := range routes {
		if r.Route == "tcp" || r.Route == "rdma" {
			fmt.Printf("%s: reachable %t, has a reason %t\n", r.Route, r.Reachable, r.Reason != "")
		}
	}
	// Output:
	// tcp: reachable true, has a reason false
	// rdma: reachable false, has a reason true
}
