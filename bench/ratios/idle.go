package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

const (
	idlePeers = 8
	// idleSpell is long enough to hold heartbeats.
	idleSpell = 4 * time.Second
)

func (b *bench) idle(ctx context.Context) ([]report.Table, error) {
	t := report.Table{
		Title: "An idle agent",
		Note: fmt.Sprintf("CPU time of its process in the %v after a READ and a WRITE with each of %d peers.",
			idleSpell, idlePeers),
		Columns: []string{"Route", "% of a core", "Target", "Met"},
	}
	for _, c := range b.casesWithTargets() {
		err := benchkit.WithAgent(b.config(c), func(agent *ferry.Agent) error {
			var transfers []sample
			for range idlePeers {
				child, err := benchkit.StartChild(b.config(c), b.profiles.ChildArgs()...)
				if err != nil {
					return err
				}
				defer child.Close()
				done, err := useOnce(ctx, agent, child.Ticket, c.memory)
				if err != nil {
					return err
				}
				transfers = append(transfers, done...)
			}
			spell, err := sampleOwn(func() error { return sleep(ctx, idleSpell) })
			t.Add(routes(transfers), report.Under(1).Judge(100*spell.CPU.Seconds()/spell.Elapsed.Seconds()))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return []report.Table{t}, nil
}

// useOnce leaves the session open, with whatever its routes keep after a transfer.
func useOnce(ctx context.Context, agent *ferry.Agent, ticket string, memory kvbench.Memory) (done []sample, err error) {
	client, err := kvbench.Connect(ctx, agent, ticket)
	if err != nil {
		return nil, err
	}
	shape := kvbench.Shape{Name: "idle", Regions: 1, Block: 4 << 10, FarStride: 4 << 10, Moved: 1024}
	err = client.With(ctx, kvbench.Workload{Shape: shape, Memory: memory, Pool: 8 << 20}, func(cache *kvbench.Cache) error {
		for _, op := range []ferry.Op{ferry.Read, ferry.Write} {
			s, err := pair{cache, client}.sample(ctx, op)
			if err != nil {
				return err
			}
			done = append(done, s)
		}
		return nil
	})
	return done, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
