package main

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

const maxBenchRounds = 1_000_000

var kvOps = []ferry.Op{ferry.Read, ferry.Write}

// kvFlags are the flags of `ferry bench kv`.
type kvFlags struct {
	shapes, ops, memory []string
	pool                string
	rounds              int
	fullLists           bool
}

func newBenchKVCommand(agent *agentFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kv [TICKET]",
		Short: "Move an LLM's KV cache between two processes, and check every byte",
		Long: "Move the KV cache of a 4,096-token prompt between two processes, in shuffled blocks, and check\n" +
			"every byte. The other process is started here, unless TICKET names one that runs with --serve.",
		Example: "  ferry bench kv\n" +
			"  ferry bench kv --shapes 8b --ops read --transports tcp --json\n" +
			"  ferry bench kv --memory cuda             # both pools on the first GPU\n" +
			"  ferry bench kv --memory cuda:0/cuda:1    # the other process on the second\n" +
			"  ferry bench kv --serve --listen :7000    # on one host\n" +
			"  ferry bench kv TICKET                    # on another",
	}
	f, flags := &kvFlags{}, cmd.Flags()
	flags.StringSliceVar(&f.shapes, "shapes", []string{"all"}, "cache `shapes`, of 8b, 70b-tp8 and 70b-reshard")
	flags.StringSliceVar(&f.ops, "ops", []string{"read", "write"}, "`directions`, of read and write")
	flags.StringSliceVar(&f.memory, "memory", []string{"alloc", "register"},
		"`kinds` of memory, of alloc, register, heap, cuda and cuda:N for GPU N; NEAR/FAR gives each side its own")
	flags.StringVar(&f.pool, "pool", "1GiB", "`size` of each side's memory; with --serve, the most that a client may ask for")
	flags.IntVar(&f.rounds, "rounds", 5, "timed rounds for each row")
	flags.BoolVar(&f.fullLists, "full-lists", false, "list all the blocks of a real GPU's cache, in lazy regions; not with heap or cuda")
	completeFlag(cmd, "shapes", listOf(kvbench.Shapes))
	completeFlag(cmd, "ops", listOf(kvOps))
	completeFlag(cmd, "memory", listOf([]kvbench.Memory{kvbench.Alloc, kvbench.Register, kvbench.Heap, kvbench.CUDA}))
	return runsBenchmark(cmd, agent, f)
}

func (f *kvFlags) nearFlags() []string {
	return []string{"shapes", "ops", "memory", "rounds", "full-lists"}
}

func (f *kvFlags) farSide() (benchkit.FarSide, error) {
	poolLimit, err := f.poolSize()
	return kvbench.Server(poolLimit), err
}

func (f *kvFlags) nearSide(ctx context.Context, out io.Writer, json bool) (benchkit.NearSide, error) {
	workloads, ops, err := f.plan()
	return func(agent *ferry.Agent, ticket string) error {
		for _, w := range workloads {
			if err := kvbench.ProbeGPU(ctx, agent, w); err != nil {
				return fmt.Errorf("--memory %s: %w", w.Memory, err)
			}
		}
		client, err := kvbench.Connect(ctx, agent, ticket)
		if err != nil {
			return err
		}
		report := &benchReport[kvbench.Result]{table: kvTable(workloads), out: out, json: json}
		for _, w := range workloads {
			if err := client.Run(ctx, w, ops, f.rounds, report.add); err != nil {
				return err
			}
		}
		return report.finish()
	}, err
}

func (f *kvFlags) poolSize() (int64, error) {
	size, err := benchkit.ParseSize(f.pool)
	if err != nil {
		return 0, fmt.Errorf("--pool: %w", err)
	}
	return size, nil
}

func (f *kvFlags) plan() (workloads []kvbench.Workload, ops []ferry.Op, err error) {
	if f.rounds < 1 || f.rounds > maxBenchRounds {
		return nil, nil, fmt.Errorf("--rounds: %d is not from 1 to %d", f.rounds, maxBenchRounds)
	}
	pool, err := f.poolSize()
	if err != nil {
		return nil, nil, err
	}
	shapes, err := benchkit.Choose(kvbench.Shapes, f.shapes...)
	if err != nil {
		return nil, nil, fmt.Errorf("--shapes: %w", err)
	}
	memories, err := kvbench.ChooseMemories(f.memory...)
	if err != nil {
		return nil, nil, fmt.Errorf("--memory: %w", err)
	}
	if ops, err = benchkit.Choose(kvOps, f.ops...); err != nil {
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

func kvTable(workloads []kvbench.Workload) benchTable[kvbench.Result] {
	memoryWidth := len(kvbench.Register)
	for _, w := range workloads {
		memoryWidth = max(memoryWidth, len(w.Memory))
	}
	return benchTable[kvbench.Result]{
		row:      "%-11s  %17s  %11s  %-5s  %-" + strconv.Itoa(memoryWidth) + "s  %-8s  %7s  %9s\n",
		headings: []any{"SHAPE", "BLOCKS MOVED", "IN THE LIST", "OP", "MEMORY", "ROUTE", "GB/s", "BLOCKED"},
		cells: func(r kvbench.Result) []any {
			return []any{
				r.Shape, humanize.Comma(int64(r.Blocks)) + " x " + benchkit.Size(r.BlockBytes).String(),
				humanize.Comma(int64(r.ListBlocks)), r.Op, r.Memory, r.Route,
				fmt.Sprintf("%.2f", r.GBPerS), fmt.Sprintf("%.3f ms", r.BlockedMs),
			}
		},
		footer: "Every byte was checked. Figures are medians; BLOCKED is the time in NewTransfer and Post.",
	}
}
