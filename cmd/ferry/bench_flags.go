package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/kvbench"
)

const maxBenchRounds = 1_000_000

// kvFlags are the flags of `ferry bench kv`.
type kvFlags struct {
	shapes, ops, memory    []string
	pool                   string
	rounds                 int
	fullLists, json, serve bool
}

func (f *kvFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.shapes, "shapes", []string{"all"}, "cache `shapes`, of 8b, 70b-tp8 and 70b-reshard")
	flags.StringSliceVar(&f.ops, "ops", []string{"read", "write"}, "`directions`, of read and write")
	flags.StringSliceVar(&f.memory, "memory", []string{"alloc", "register"}, "`kinds` of memory, of alloc, register and heap")
	flags.StringVar(&f.pool, "pool", "1GiB", "`size` of each side's memory; with --serve, the most that a client may ask for")
	flags.IntVar(&f.rounds, "rounds", 5, "timed rounds for each row")
	flags.BoolVar(&f.fullLists, "full-lists", false, "list all the blocks of a real GPU's cache, in lazy regions")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of a table")
	flags.BoolVar(&f.serve, "serve", false, "print a ticket, and be the far side for other hosts until interrupted")
}

func (f *kvFlags) poolSize() (int64, error) {
	size, err := kvbench.ParseSize(f.pool)
	if err != nil {
		return 0, fmt.Errorf("--pool: %w", err)
	}
	return size, nil
}

// servedPool refuses the flags that a server would have to ignore.
func (f *kvFlags) servedPool(cmd *cobra.Command) (int64, error) {
	for _, name := range []string{"shapes", "ops", "memory", "rounds", "full-lists", "json"} {
		if cmd.Flags().Changed(name) {
			return 0, fmt.Errorf("--%s is for the side that takes the ticket, not for --serve", name)
		}
	}
	return f.poolSize()
}

// plan checks every workload before any of them runs.
func (f *kvFlags) plan() (workloads []kvbench.Workload, ops []ferry.Op, err error) {
	if f.rounds < 1 || f.rounds > maxBenchRounds {
		return nil, nil, fmt.Errorf("--rounds: %d is not from 1 to %d", f.rounds, maxBenchRounds)
	}
	pool, err := f.poolSize()
	if err != nil {
		return nil, nil, err
	}
	shapes, err := kvbench.Choose(kvbench.Shapes, f.shapes...)
	if err != nil {
		return nil, nil, fmt.Errorf("--shapes: %w", err)
	}
	memories, err := kvbench.Choose(kvbench.Memories, f.memory...)
	if err != nil {
		return nil, nil, fmt.Errorf("--memory: %w", err)
	}
	if ops, err = kvbench.Choose([]ferry.Op{ferry.Read, ferry.Write}, f.ops...); err != nil {
		return nil, nil, fmt.Errorf("--ops: %w", err)
	}
	for _, shape := range shapes {
		for _, memory := range memories {
			w := kvbench.Workload{Shape: shape, Memory: memory, Pool: pool, FullLists: f.fullLists}
			if err := w.Validate(); err != nil {
				return nil, nil, err
			}
			workloads = append(workloads, w)
		}
	}
	return workloads, ops, nil
}
