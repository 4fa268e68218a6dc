// Command ratios measures ferry against its speed targets, and prints Markdown tables.
//
// Most targets are ratios to bench/limits, which it builds and runs in turns with ferry on the same
// work. Run it inside the module, on a quiet Linux machine: go run ./bench/ratios
package main

import (
	"context"
	"io"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/kvbench"
)

type section struct {
	name    string
	measure func(*bench, context.Context) ([]report.Table, error)
}

func (s section) String() string { return s.name }

var sections = []section{
	{"bandwidth", (*bench).bandwidth},
	{"blocked", (*bench).blocked},
	{"setup", (*bench).setup},
	{"repost", (*bench).repost},
	{"idle", (*bench).idle},
	{"ticker", (*bench).ticker},
	{"scale", (*bench).scale},
}

func main() { report.Main("ratios", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if report.IsChild(args) {
		return report.RunChild(ctx, args, out, kvbench.Server(kvbench.MaxPool))
	}
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	return b.profiles.RunNear(func() error { return b.print(ctx, out) })
}

func (b *bench) print(ctx context.Context, out io.Writer) error {
	printer := report.Printer{Out: out, JSON: b.json}
	for _, s := range b.sections {
		tables, err := s.measure(b, ctx)
		if err == nil {
			err = printer.Add(tables...)
		}
		if err != nil {
			return err
		}
	}
	return printer.Finish()
}
