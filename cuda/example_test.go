package cuda_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Bytes go to a GPU, and come back once the work on its default stream is done. It needs NVIDIA's driver.
func Example() {
	ctx := context.Background()
	agent, err := ferry.New(ferry.Config{Drivers: []ferry.Driver{cuda.New(nil)}})
	check(err)
	defer agent.Close()
	host, err := agent.Register([]byte("there and back"), nil)
	check(err)
	device, err := agent.AllocGPU(0, host.Key().Size(), nil)
	check(err)
	defer device.Close(ctx)
	check(agent.Self().Write(ctx, host.Key().Span(), device.Key().Span()))
	clear(host.Bytes())

	both, err := ferry.NewList(host.Key().Span(), device.Key().Span())
	check(err)
	back, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Read, Local: both.Pick([]int{0}), Remote: both.Pick([]int{1})})
	check(err)
	check(back.PostAfter(ctx, cuda.Stream(0)))
	check(back.Wait())
	fmt.Printf("%s\n", host.Bytes())
}
