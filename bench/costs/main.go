// Command costs measures how well ferry predicts transfers and chooses their routes, and prints Markdown tables.
//
// Run it on a quiet Linux machine: go run ./bench/costs
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

type options struct {
	regimen
	cells, json bool
	plot        string
	profiles    report.Profiles
}

func main() { report.Main("costs", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if report.IsChild(args) {
		return report.RunChild(ctx, args, out, serve)
	}
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	var results []result
	err = benchkit.WithChild(ctx, ferry.Config{}, o.profiles.ChildArgs(), func(agent *ferry.Agent, ticket string) error {
		return o.profiles.RunNear(func() error {
			p, err := connect(ctx, agent, ticket, o.regimen)
			if err == nil {
				results, err = p.measure(ctx)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return o.print(out, results)
}

func parseFlags(args []string) (*options, error) {
	o, flags := &options{regimen: regimen{most: 256 << 20}}, flag.NewFlagSet("costs", flag.ContinueOnError)
	flags.Func("most", "the largest transfer's `size` (default 256MiB)", func(text string) (err error) {
		if o.most, err = benchkit.ParseSize(text); err == nil && (o.most < 1<<10 || o.most > 1<<30) {
			return errors.New("it must be from 1KiB to 1GiB")
		}
		return err
	})
	flags.IntVar(&o.repeats, "repeats", 15, "transfers for each cell and route")
	flags.IntVar(&o.runs, "runs", 1, "least runs of each transfer, in the warm-up too")
	flags.DurationVar(&o.span, "span", 0, "least `time` for which each is posted again")
	flags.BoolVar(&o.cells, "cells", false, "also print every cell of the grid")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.plot, "plot", "", "write estimated against measured time to an SVG `file`")
	o.profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	if o.repeats < 1 || o.runs < 1 {
		return nil, fmt.Errorf("-repeats is %d and -runs %d, and both must be at least 1", o.repeats, o.runs)
	}
	return o, nil
}

func (o *options) print(out io.Writer, results []result) error {
	printer := report.Printer{Out: out, JSON: o.json}
	tables := []report.Table{estimates(results), choices(results)}
	if o.cells {
		tables = append(tables, cells(results))
	}
	if err := errors.Join(printer.Add(tables...), printer.Finish()); err != nil || o.plot == "" {
		return err
	}
	return os.WriteFile(o.plot, []byte(plot.SVG(chart(results))), 0o644)
}
