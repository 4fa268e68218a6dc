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

var sections = []report.Section[*bench]{
	{Name: "bandwidth", Measure: (*bench).bandwidth},
	{Name: "blocked", Measure: (*bench).blocked},
	{Name: "setup", Measure: (*bench).setup},
	{Name: "repost", Measure: (*bench).repost},
	{Name: "idle", Measure: (*bench).idle},
	{Name: "ticker", Measure: (*bench).ticker},
	{Name: "scale", Measure: (*bench).scale},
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
	return b.profiles.RunNear(func() error {
		return report.PrintSections(ctx, report.Printer{Out: out, JSON: b.json}, b, b.sections)
	})
}
