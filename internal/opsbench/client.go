package opsbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// A Client is the near side. A measurement that fails ends its session, since messages of that may
// still be on their way.
type Client struct {
	agent *ferry.Agent
	far   *benchkit.Caller[request, reply]
}

// Connect reaches the agent on which [Serve] runs.
func Connect(ctx context.Context, agent *ferry.Agent, ticket string) (*Client, error) {
	far, err := service.Connect(ctx, agent, ticket)
	if err != nil {
		return nil, err
	}
	return &Client{agent: agent, far: far}, nil
}

// A Run is what every measurement tells.
type Run struct {
	Route string `json:"route"`
	// Operations counts a ping-pong as two.
	Operations uint64 `json:"operations"`
	// Allocations are those for each operation, of the process or processes that run a loop.
	Allocations float64 `json:"allocations"`
}

// Latency is the time of an operation, or of half a ping-pong, in microseconds. It includes one
// reading of the clock for each operation or ping-pong.
type Latency struct {
	Run
	Median float64 `json:"median_us"`
	P99    float64 `json:"p99_us"`
	// Mean is from the total time.
	Mean float64 `json:"mean_us"`
}

// Throughput is the pace of operations in one direction, until the last has arrived.
type Throughput struct {
	Run
	PerSecond float64 `json:"per_s"`
	GBPerS    float64 `json:"gb_per_s"`
}

// A Result holds both measurements of a case.
type Result struct {
	Test       Test          `json:"op"`
	Size       benchkit.Size `json:"bytes"`
	Memory     Memory        `json:"memory"`
	Latency    Latency       `json:"latency"`
	Throughput Throughput    `json:"throughput"`
}

// Measure takes a case's latency, and then its throughput.
func (c *Client) Measure(ctx context.Context, what Case) (result Result, err error) {
	result = Result{Test: what.Test, Size: what.Size, Memory: what.Memory}
	if result.Latency, err = c.Latency(ctx, what); err == nil {
		result.Throughput, err = c.Throughput(ctx, what)
	}
	return result, err
}

// Latency runs one operation at a time.
func (c *Client) Latency(ctx context.Context, what Case) (result Latency, err error) {
	err = c.with(ctx, what, latency, func(t *trial) error {
		legs := 1.0
		if what.Test.twoSided() {
			legs = 2
		}
		if result.Run, err = t.run(ctx, 1, uint64(legs)); err != nil {
			return err
		}
		result.Median, result.P99 = microseconds(t.laps.percentile(50))/legs, microseconds(t.laps.percentile(99))/legs
		result.Mean = microseconds(t.elapsed) / float64(result.Operations)
		return nil
	})
	return result, err
}

// Throughput runs operations as fast as they are taken.
func (c *Client) Throughput(ctx context.Context, what Case) (result Throughput, err error) {
	err = c.with(ctx, what, throughput, func(t *trial) error {
		if result.Run, err = t.run(ctx, what.Window, 1); err != nil {
			return err
		}
		result.PerSecond = float64(result.Operations) / t.elapsed.Seconds()
		result.GBPerS = result.PerSecond * float64(what.Size) / 1e9
		return nil
	})
	return result, err
}

// run counts legs operations for each turn of the loop.
func (t *trial) run(ctx context.Context, window int, legs uint64) (Run, error) {
	if t.Test == Write || t.Test == Read {
		if err := t.prepareTransfers(window); err != nil {
			return Run{}, err
		}
	}
	if err := t.measure(ctx); err != nil {
		return Run{}, err
	}
	route, err := t.route(ctx)
	operations := t.count * legs
	return Run{Route: route, Operations: operations, Allocations: float64(t.allocations) / float64(operations)}, err
}

// with opens a case on both sides, uses it and closes it.
func (c *Client) with(ctx context.Context, what Case, m mode, use func(*trial) error) error {
	e, err := openEnd(c.agent, c.far.Peer, what, near)
	if err != nil {
		return err
	}
	answer, err := c.far.Call(ctx, request{Verb: verbOpen, Case: what})
	if err == nil && len(answer.Keys) != len(e.regions) {
		err = fmt.Errorf("the far side gave %d keys in place of %d", len(answer.Keys), len(e.regions))
	}
	if err == nil {
		err = use(&trial{end: e, far: c.far, farKeys: answer.Keys, mode: m})
	}
	if err == nil {
		_, err = c.far.Call(ctx, request{Verb: verbClose})
	}
	if err == nil {
		return e.close()
	}
	_, _ = c.far.Peer.Close(), e.close() // the first failure is the one that explains
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s of %v in %s memory: %w", what.Test, what.Size, what.Memory, err)
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
