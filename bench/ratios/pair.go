package main

import (
	"context"
	"slices"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

// A pair is a new agent and a new second process, with a cache between them.
type pair struct {
	*kvbench.Cache
	client *kvbench.Client
}

func (b *bench) withPair(ctx context.Context, cfg ferry.Config, w kvbench.Workload, use func(pair) error) error {
	return benchkit.WithChild(ctx, cfg, b.profiles.ChildArgs(), func(agent *ferry.Agent, ticket string) error {
		client, err := kvbench.Connect(ctx, agent, ticket)
		if err != nil {
			return err
		}
		return client.With(ctx, w, func(cache *kvbench.Cache) error { return use(pair{cache, client}) })
	})
}

// warmUp prepares the list, and runs a round that makes whatever a route makes at its first use.
func (p pair) warmUp(ctx context.Context, op ferry.Op) error {
	if err := p.Prepare(ctx); err != nil {
		return err
	}
	_, err := p.Measure(ctx, op, 1)
	return err
}

// usage is that of both processes together.
func (p pair) usage(ctx context.Context) (benchkit.Usage, error) {
	far, err := p.client.FarUsage(ctx)
	if err != nil {
		return benchkit.Usage{}, err
	}
	near, err := benchkit.OwnUsage()
	return near.Plus(far), err
}

// A sample is one round, and what its run cost both processes.
type sample struct {
	kvbench.Timing
	benchkit.Usage
}

func (p pair) sample(ctx context.Context, op ferry.Op) (s sample, err error) {
	round, err := p.Draw(ctx, op)
	if err != nil {
		return s, err
	}
	before, err := p.usage(ctx)
	if err != nil {
		return s, err
	}
	if s.Timing, err = round.Run(ctx); err != nil {
		return s, err
	}
	after, err := p.usage(ctx)
	if err != nil {
		return s, err
	}
	s.Usage = after.Since(before)
	return s, round.Check(ctx)
}

// samples warms up first.
func (p pair) samples(ctx context.Context, op ferry.Op, rounds int) (all []sample, err error) {
	if err := p.warmUp(ctx, op); err != nil {
		return nil, err
	}
	for range rounds {
		s, err := p.sample(ctx, op)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (s sample) elapsedMs() float64 { return benchkit.Milliseconds(s.Elapsed) }
func (s sample) blockedMs() float64 { return benchkit.Milliseconds(s.Blocked) }
func (s sample) heapKiB() float64   { return float64(s.HeapBytes) / 1024 }

// routes names each route that the samples took.
func routes(samples []sample) string {
	var names []string
	for _, s := range samples {
		names = append(names, s.Route)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}
