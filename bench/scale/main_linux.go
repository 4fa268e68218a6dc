// Command scale measures ferry with many peers, regions and transfers, a vast block and a stalled peer, and
// prints Markdown tables. docs/scale.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"os"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/scalebench"
)

var sections = []report.Section[*bench]{
	{Name: "peers", Measure: (*bench).peers},
	{Name: "mesh", Measure: (*bench).mesh},
	{Name: "growth", Measure: (*bench).growth},
	{Name: "block", Measure: (*bench).block},
	{Name: "stall", Measure: (*bench).stall},
}

// A bench is what the flags ask for.
type bench struct {
	scalebench.Lab
	networks        []scalebench.Network
	repeats, shrink int
}

func main() { report.Main("scale", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if report.IsChild(args) {
		return report.Profiled(args[1], func() error { return scalebench.Serve(ctx, os.Stdin, out) })
	}
	var profiles report.Profiles
	b := &bench{Lab: scalebench.Lab{WorkerArgs: profiles.ChildArgs}, networks: []scalebench.Network{scalebench.Host, scalebench.TCP, scalebench.Encrypted}}
	chosen, printer := sections, report.Printer{Out: out}
	flags := flag.NewFlagSet("scale", flag.ContinueOnError)
	report.ChoiceFlag(flags, "sections", &chosen)
	report.ChoiceFlag(flags, "networks", &b.networks)
	flags.IntVar(&b.repeats, "repeats", 3, "turns for each figure of growth, and a fifteenth of those of a stall")
	flags.IntVar(&b.shrink, "shrink", 1, "divide the loads by `N`, for a quick look")
	flags.BoolVar(&printer.JSON, "json", false, "print JSON")
	profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return err
	}
	if b.repeats < 1 || b.shrink < 1 || b.shrink > 20 {
		return errors.New("-repeats must be at least 1, and -shrink from 1 to 20")
	}
	return profiles.RunNear(func() error { return report.PrintSections(ctx, printer, b, chosen) })
}
