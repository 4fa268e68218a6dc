// Command rdma measures the rdma route against its targets: its bandwidth beside perftest's, and with
// -cpu its own time for each block. docs/rdma.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"slices"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

type bench struct {
	// near and far name each side's device.
	near, far string
	gid       string
	bytes     int64
	blocks    []benchkit.Size
	repeats   int
	cpu, json bool
	profiles  report.Profiles
}

func main() { report.Main("rdma", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if report.IsChild(args) {
		return report.RunChild(ctx, args, out, kvbench.Server(kvbench.MaxPool))
	}
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	measure := b.bandwidth
	if b.cpu {
		measure = b.cpuTime
	}
	return b.profiles.RunNear(func() error {
		table, err := measure(ctx)
		if err != nil {
			return err
		}
		printer := report.Printer{Out: out, JSON: b.json}
		return errors.Join(printer.Add(table), printer.Finish())
	})
}

func parseFlags(args []string) (*bench, error) {
	b := &bench{bytes: 1 << 30, blocks: []benchkit.Size{32 << 10, 1 << 20}}
	flags := flag.NewFlagSet("rdma", flag.ContinueOnError)
	devices := flags.String("devices", "", "the `device` of both sides, or two with a space or comma between")
	flags.StringVar(&b.gid, "gid", "", "the GID's `index` for both ferry and perftest (default: each one's own choice)")
	flags.Func("bytes", "the `size` that a turn moves (default 1GiB)", func(typed string) (err error) {
		b.bytes, err = benchkit.ParseSize(typed)
		return err
	})
	flags.Func("blocks", "the blocks' `sizes` (default 32KiB,1MiB)", func(typed string) (err error) {
		b.blocks, err = benchkit.ParseSizes(typed)
		return err
	})
	flags.IntVar(&b.repeats, "repeats", 5, "turns that the things compared take")
	flags.BoolVar(&b.cpu, "cpu", false, "measure the driver's own time, with empty verbs; needs gcc and libibverbs-dev, and no NIC")
	flags.BoolVar(&b.json, "json", false, "print JSON instead of Markdown")
	b.profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	switch names := benchkit.Words(*devices); {
	case b.repeats < 1 || len(b.blocks) == 0 || slices.Min(b.blocks) < 1 || b.bytes/16 < int64(slices.Max(b.blocks)):
		return nil, errors.New("-repeats must be at least 1, and -bytes must hold 16 of each of -blocks")
	case b.cpu:
	case len(names) == 0 || len(names) > 2:
		return nil, errors.New("-devices must name one device or two")
	default:
		b.near, b.far = names[0], names[len(names)-1]
	}
	return b, nil
}
