package main

import (
	"errors"
	"flag"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

// A bench is what the flags ask for.
type bench struct {
	sections []report.Section[*bench]
	// blocks is empty unless the flag was given: sections have their own defaults.
	blocks           []benchkit.Size
	cases            []benchCase
	ops              []ferry.Op
	transports       []string
	repeats, rounds  int
	skipLimits, json bool
	profiles         report.Profiles
}

func parseFlags(args []string) (*bench, error) {
	ops := []ferry.Op{ferry.Read, ferry.Write}
	b := &bench{sections: sections, cases: cases, ops: ops}
	flags := flag.NewFlagSet("ratios", flag.ContinueOnError)
	report.ChoiceFlag(flags, "sections", &b.sections)
	report.ChoiceFlag(flags, "cases", &b.cases)
	report.ChoiceFlag(flags, "ops", &b.ops)
	flags.Func("blocks", "block `sizes` for bandwidth (default 32k,4k,256) and ticker (default 4k)", func(text string) (err error) {
		b.blocks, err = limits.ParseBlocks(text)
		return err
	})
	flags.Func("transports", "`routes` to force on every case, such as shm/ring", func(text string) error {
		b.transports = benchkit.Words(strings.ToLower(text))
		return nil
	})
	flags.IntVar(&b.repeats, "repeats", 3, "turns that the things compared take, in the bandwidth and scale sections")
	flags.IntVar(&b.rounds, "rounds", 5, "timed rounds in each measurement")
	flags.BoolVar(&b.skipLimits, "skip-limits", false, "measure ferry alone, without ratios")
	flags.BoolVar(&b.json, "json", false, "print JSON instead of Markdown")
	b.profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	if b.repeats < 1 || b.rounds < 1 {
		return nil, errors.New("-repeats and -rounds must be at least 1")
	}
	return b, nil
}

func (b *bench) blocksOr(defaults ...benchkit.Size) []benchkit.Size {
	if len(b.blocks) == 0 {
		return defaults
	}
	return b.blocks
}
