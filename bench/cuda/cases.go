package main

import (
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

const (
	// regions is as in the KV cache of an 8B model.
	regions                = 64
	largeBlock, smallBlock = 32 << 10, 4 << 10
)

// A benchCase moves shuffled blocks between the near side's GPU and a far pool.
type benchCase struct {
	name  string
	block benchkit.Size
	// onHost is the far pool's memory, if that is on no GPU.
	onHost kvbench.Memory
	// target is the least ratio to the reference, or 0, and holds for route alone.
	target           float64
	route, reference string
	// arrange makes the pools and the reference, for as long as use runs.
	arrange func(b *bench, ctx context.Context, c benchCase, use func(match) error) error
}

var cases = []benchCase{
	{name: "ipc-32k", block: largeBlock, target: 0.8, route: "cuda/ipc", reference: "cuMemcpy", arrange: (*bench).overIPC},
	{name: "ipc-4k", block: smallBlock, target: 0.5, route: "cuda/ipc", reference: "cuMemcpy", arrange: (*bench).overIPC},
	{name: "host-alloc", block: largeBlock, onHost: kvbench.Alloc, target: 0.85, route: "self", reference: "pinned cuMemcpy", arrange: (*bench).withHost},
	{name: "host-register", block: largeBlock, onHost: kvbench.Register, route: "self", reference: "pinned cuMemcpy", arrange: (*bench).withHost},
	{name: "tcp", block: largeBlock, target: 0.9, route: "tcp", reference: "ferry in host memory", arrange: (*bench).overTCP},
	// Two processes on one GPU take turns on it, which this case is spared.
	{name: "tcp-host", block: largeBlock, onHost: kvbench.Register, target: 0.9, route: "tcp", reference: "ferry in host memory", arrange: (*bench).overTCP},
}

func (c benchCase) String() string { return c.name }

func (c benchCase) memory(b *bench) kvbench.Memory {
	if c.onHost != "" {
		return kvbench.OnGPU(b.gpus[near]).Facing(c.onHost)
	}
	return kvbench.OnGPU(b.gpus[near]).Facing(kvbench.OnGPU(b.gpus[far]))
}

func (c benchCase) direction(op ferry.Op) string {
	switch {
	case c.onHost == "":
		return "GPU to GPU"
	case op == ferry.Read:
		return "host to GPU"
	}
	return "GPU to host"
}

func (b *bench) workload(c benchCase, memory kvbench.Memory) kvbench.Workload {
	block := int(c.block)
	shape := kvbench.Shape{Name: c.block.String(), Regions: regions, Block: block, FarStride: block, Moved: int(b.bytes/regions) / block}
	return kvbench.Workload{Shape: shape, Memory: memory, Pool: 2 * b.bytes}
}

func config(transports ...string) ferry.Config {
	return ferry.Config{Transports: transports, Drivers: []ferry.Driver{cuda.New(nil)}}
}

func (b *bench) betweenProcesses(ctx context.Context, cfg ferry.Config, w kvbench.Workload, use func(*kvbench.Cache) error) error {
	return benchkit.WithChild(ctx, cfg, b.profiles.ChildArgs(), func(agent *ferry.Agent, ticket string) error {
		client, err := kvbench.Connect(ctx, agent, ticket)
		if err != nil {
			return err
		}
		return client.With(ctx, w, use)
	})
}

func (b *bench) overIPC(ctx context.Context, c benchCase, use func(match) error) error {
	return b.betweenProcesses(ctx, config(), b.workload(c, c.memory(b)), b.besideMemcpy(c, use))
}

func (b *bench) withHost(ctx context.Context, c benchCase, use func(match) error) error {
	return benchkit.WithAgent(config(), func(agent *ferry.Agent) error {
		return kvbench.Within(agent).With(ctx, b.workload(c, c.memory(b)), b.besideMemcpy(c, use))
	})
}

func (b *bench) besideMemcpy(c benchCase, use func(match) error) func(*kvbench.Cache) error {
	return func(cache *kvbench.Cache) error {
		return b.withMemcpy(c.onHost != "", func(m memcpy) error { return use(match{cache, m}) })
	}
}

// overTCP takes the host memory with which bench/ratios measures TCP.
func (b *bench) overTCP(ctx context.Context, c benchCase, use func(match) error) error {
	return b.betweenProcesses(ctx, config("tcp"), b.workload(c, c.memory(b)), func(onGPUs *kvbench.Cache) error {
		return b.betweenProcesses(ctx, config("tcp"), b.workload(c, kvbench.Register), func(onHost *kvbench.Cache) error {
			return use(match{onGPUs, hostRounds{onHost}})
		})
	})
}
