package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/s3url"
	"github.com/ferry/ferry/internal/storagebench"
	"github.com/ferry/ferry/storage/file"
)

// storageFlags are the flags of `ferry bench storage`.
type storageFlags struct {
	storagebench.Workload
	size        string
	blocks, ops []string
	rounds      int
	json        bool
}

// A storagePlan is checked work: each direction on each workload.
type storagePlan struct {
	place     string
	workloads []storagebench.Workload
	ops       []ferry.Op
	rounds    int
}

func newBenchStorageCommand(agent *agentFlags) *cobra.Command {
	f := &storageFlags{}
	cmd := &cobra.Command{
		Use:   "storage DIR",
		Short: "Measure transfers between memory and files or objects",
		Long: "Measure transfers between memory and files or objects, and check every byte. They are made in a new\n" +
			"folder or prefix inside the one named, which is removed at the end, also after an interrupt.\n" +
			"DIR may be s3://bucket/prefix, with the usual AWS variables.",
		Example: "  ferry bench storage /mnt/nvme --direct\n" +
			"  ferry bench storage /mnt/nvme --size 1g --block-sizes 4k,32k --scattered --json\n" +
			"  ferry bench storage s3://models/scratch --count 1000 --size 256k",
		ValidArgsFunction: folders,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one folder or s3://bucket/prefix to measure, not %d", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return benchOutcome(f.run(cmd, agent, args[0])) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.size, "size", "256MiB", "`size` of each file or object")
	flags.IntVar(&f.Count, "count", 1, "files or objects, all in one transfer")
	flags.StringSliceVar(&f.blocks, "block-sizes", []string{"1m"}, "`sizes` of the blocks")
	flags.BoolVar(&f.Scattered, "scattered", false, "move one block in four, in random order, instead of all")
	flags.StringSliceVar(&f.ops, "ops", []string{"write", "read"}, "`directions`; a write goes from memory to storage")
	flags.IntVar(&f.Depth, "depth", 16, "calls or requests in flight")
	flags.BoolVar(&f.Direct, "direct", false, "bypass the page cache, with O_DIRECT")
	flags.BoolVar(&f.NoIOUring, "no-io-uring", false, "with --direct, use a thread for each call in flight")
	flags.BoolVar(&f.Durable, "durable", false, "put each write to files on disk before it ends")
	flags.IntVar(&f.rounds, "rounds", 3, "timed transfers for each row")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of a table")
	completeFlag(cmd, "ops", listOf(storagebench.Ops))
	return cmd
}

func (f *storageFlags) run(cmd *cobra.Command, agent *agentFlags, place string) error {
	cfg, err := agent.config()
	if err != nil {
		return err
	}
	plan, err := f.plan(place)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if !signal.Ignored(syscall.SIGHUP) { // a closed terminal must not leave the files behind
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	report := &benchReport[storagebench.Result]{table: storageTable(place, f.Workload), out: cmd.OutOrStdout(), json: f.json}
	return benchkit.WithAgent(cfg, func(agent *ferry.Agent) error { return plan.run(ctx, agent, report) })
}

func (f *storageFlags) plan(place string) (p storagePlan, err error) {
	p.place, p.rounds = place, f.rounds
	size, err := benchkit.ParseSize(f.size)
	if err != nil {
		return p, fmt.Errorf("--size: %w", err)
	}
	blocks, err := benchkit.ParseSizes(strings.Join(f.blocks, ","))
	if err != nil {
		return p, fmt.Errorf("--block-sizes: %w", err)
	}
	if p.ops, err = benchkit.Choose(storagebench.Ops, f.ops...); err != nil {
		return p, fmt.Errorf("--ops: %w", err)
	}
	switch {
	case f.rounds < 1:
		return p, errors.New("--rounds must be at least 1")
	case f.NoIOUring && !f.Direct:
		return p, errors.New("--no-io-uring needs --direct")
	case f.Scattered && s3url.Is(place) && slices.Contains(p.ops, ferry.Write):
		return p, errors.New("an object is written whole, so --scattered needs --ops read")
	}
	for _, block := range blocks {
		w := f.Workload
		w.Size, w.Block = benchkit.Size(size), block
		if w, err = w.Fitted(); err != nil {
			return p, err
		}
		p.workloads = append(p.workloads, w)
	}
	return p, nil
}

func (p storagePlan) run(ctx context.Context, agent *ferry.Agent, report *benchReport[storagebench.Result]) error {
	for _, w := range p.workloads {
		// Printing waits for the removal, since a closed pipe ends the process on the spot.
		results, err := storagebench.Measure(ctx, agent, p.place, w, p.ops, p.rounds)
		if err != nil {
			return err
		}
		for _, result := range results {
			if err := report.add(result); err != nil {
				return err
			}
		}
	}
	return report.finish()
}

func storageTable(place string, w storagebench.Workload) benchTable[storagebench.Result] {
	footer := "Medians of the rounds, each timed from opening to closing. The bytes were checked."
	if !w.Direct && !s3url.Is(place) {
		footer = "These transfers went through the page cache; --direct measures the disk.\n" + footer
	}
	if w.Direct && !w.NoIOUring {
		if err := file.CheckIOUring(); err != nil {
			footer = fmt.Sprintf("These transfers used threads, since io_uring is refused here (%v).\n", errors.Unwrap(err)) + footer
		}
	}
	return benchTable[storagebench.Result]{
		row:      "%-5s  %7s  %9s  %9s  %9s  %7s  %7s  %7s  %12s\n",
		headings: []any{"OP", "COUNT", "SIZE", "BLOCK", "MOVED", "GB/s", "SLOWEST", "FASTEST", "BLOCKS/s"},
		cells: func(r storagebench.Result) []any {
			fixed := func(figure float64) string { return fmt.Sprintf("%.3f", figure) }
			return []any{
				r.Op, humanize.Comma(int64(r.Count)), r.Size, r.Block, r.Moved,
				fixed(r.GBPerS), fixed(r.Slowest), fixed(r.Fastest), humanize.Comma(int64(r.BlocksPerS + 0.5)),
			}
		},
		footer: footer,
	}
}
