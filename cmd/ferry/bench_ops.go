package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

// opsFlags are the flags of `ferry bench ops`.
type opsFlags struct {
	ops, sizes, memory []string
	time               string
	depth              int
}

func newBenchOpsCommand(agent *agentFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ops [TICKET]",
		Short: "Measure latency, rate and bandwidth of messages, writes, reads and atomics",
		Long: "Measure the latency, rate and bandwidth of tagged and active messages, writes, reads and atomics over a\n" +
			"sweep of sizes. The other process is started here, unless TICKET names one that runs with --serve.",
		Example: "  ferry bench ops\n" +
			"  ferry bench ops --ops tag,write --sizes 8,32k,4MiB --transports tcp --json\n" +
			"  ferry bench ops --serve --listen :7000    # on one host\n" +
			"  ferry bench ops TICKET                    # on another",
	}
	f, flags := &opsFlags{}, cmd.Flags()
	flags.StringSliceVar(&f.ops, "ops", []string{"all"}, "`operations`, of tag, active, write, read and atomic")
	flags.StringSliceVar(&f.sizes, "sizes", []string{"8", "256", "4k", "64k", "1m"}, "`sizes`, from 8 B to 1 GiB; an atomic always has 8 B")
	flags.StringSliceVar(&f.memory, "memory", []string{"alloc"}, "`kinds` of memory, of alloc and heap")
	flags.StringVar(&f.time, "time", "250ms", "`duration` of each row's latency measurement, and of its rate measurement")
	flags.IntVar(&f.depth, "depth", opsbench.DefaultWindow, "writes, reads and messages over 64 KiB in flight, when the rate is measured")
	completeFlag(cmd, "ops", listOf(opsbench.Tests))
	completeFlag(cmd, "memory", listOf(opsbench.Memories))
	return runsBenchmark(cmd, agent, f)
}

func (f *opsFlags) nearFlags() []string {
	return []string{"ops", "sizes", "memory", "time", "depth"}
}

func (f *opsFlags) farSide() (benchkit.FarSide, error) { return opsbench.Serve, nil }

func (f *opsFlags) nearSide(ctx context.Context, out io.Writer, json bool) (benchkit.NearSide, error) {
	cases, err := f.plan()
	return func(agent *ferry.Agent, ticket string) error {
		client, err := opsbench.Connect(ctx, agent, ticket)
		if err != nil {
			return err
		}
		report := &benchReport[opsbench.Result]{table: opsTable, out: out, json: json}
		for _, c := range cases {
			result, err := client.Measure(ctx, c)
			if err == nil {
				err = report.add(result)
			}
			if err != nil {
				return err
			}
		}
		return report.finish()
	}, err
}

func (f *opsFlags) plan() (cases []opsbench.Case, err error) {
	tests, err := benchkit.Choose(opsbench.Tests, f.ops...)
	if err != nil {
		return nil, fmt.Errorf("--ops: %w", err)
	}
	sizes, err := benchkit.ParseSizes(strings.Join(f.sizes, ","))
	if err != nil {
		return nil, fmt.Errorf("--sizes: %w", err)
	}
	memories, err := benchkit.Choose(opsbench.Memories, f.memory...)
	if err != nil {
		return nil, fmt.Errorf("--memory: %w", err)
	}
	duration, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(f.time), "")))
	if err != nil {
		return nil, fmt.Errorf("--time: %q is not a duration such as 250ms or 2s", f.time)
	}
	for _, test := range tests {
		sweep := sizes
		if test == opsbench.Atomic {
			sweep = []benchkit.Size{opsbench.WordSize}
		}
		for _, memory := range memories {
			for _, size := range sweep {
				c := opsbench.Case{Test: test, Size: size, Memory: memory, Window: f.depth, Time: duration}
				if err := c.Validate(); err != nil {
					return nil, err
				}
				cases = append(cases, c)
			}
		}
	}
	return cases, nil
}

var opsTable = benchTable[opsbench.Result]{
	row:      "%-6s  %9s  %-6s  %-8s  %10s  %10s  %10s  %12s  %7s\n",
	headings: []any{"OP", "SIZE", "MEMORY", "ROUTE", "MEDIAN µs", "99% µs", "MEAN µs", "PER SECOND", "GB/s"},
	cells: func(r opsbench.Result) []any {
		fixed := func(figure float64) string { return fmt.Sprintf("%.3f", figure) }
		return []any{
			r.Test, r.Size, r.Memory, opsbench.JoinRoutes(r.Latency.Route, r.Throughput.Route),
			fixed(r.Latency.Median), fixed(r.Latency.P99), fixed(r.Latency.Mean),
			humanize.Comma(int64(r.Throughput.PerSecond + 0.5)), fixed(r.Throughput.GBPerS),
		}
	},
	footer: "Latency is half a ping-pong for tag and active, and the whole operation for write, read and atomic.\n" +
		"PER SECOND and GB/s are from a separate run in one direction. The bytes and counters were checked.",
}
