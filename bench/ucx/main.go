// Command ucx measures ferry's message rates and atomics in turns with ucx_perftest, and prints Markdown
// tables with each figure beside its target. Run it on a quiet Linux machine: go run ./bench/ucx
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

// A bench is what the flags ask for.
type bench struct {
	cases                    []benchCase
	perftest                 string
	repeats                  int
	time                     time.Duration
	skipUCX, skipTuned, json bool
	profiles                 report.Profiles
}

func main() { report.Main("ucx", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if report.IsChild(args) {
		return report.RunChild(ctx, args, out, opsbench.Serve)
	}
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	if !b.skipUCX && len(chosen[comparison](b)) > 0 {
		if b.perftest, err = exec.LookPath(b.perftest); err != nil {
			return fmt.Errorf("%w; install UCX as docs/bench.md says and name it with -perftest, or use -skip-ucx", err)
		}
		// ucx_perftest listens on every interface. Ferry goes along, to get the same loopback device.
		if !netns.Inside() {
			return netns.Rerun(ctx, args, out)
		}
		if err := netns.RaiseLoopback(); err != nil {
			return err
		}
	}
	return b.profiles.RunNear(func() error { return b.print(ctx, out) })
}

func parseFlags(args []string) (*bench, error) {
	b := &bench{cases: slices.Concat(asCases(comparisons), asCases(allocationCases), asCases(busyCases))}
	flags := flag.NewFlagSet("ucx", flag.ContinueOnError)
	report.ChoiceFlag(flags, "cases", &b.cases)
	flags.StringVar(&b.perftest, "perftest", "ucx_perftest", "the `path` of ucx_perftest, or its name in PATH")
	flags.IntVar(&b.repeats, "repeats", 5, "turns that the things compared take")
	flags.DurationVar(&b.time, "time", 500*time.Millisecond, "about how long each turn lasts")
	flags.BoolVar(&b.skipUCX, "skip-ucx", false, "measure ferry alone, without ratios")
	flags.BoolVar(&b.skipTuned, "skip-tuned", false, "run UCX with its defaults only")
	flags.BoolVar(&b.json, "json", false, "print JSON instead of Markdown")
	b.profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	if b.repeats < 1 {
		return nil, errors.New("-repeats must be at least 1")
	}
	return b, b.work(opsbench.Tag, small, opsbench.Heap).Validate()
}

// A benchCase is a comparison, an allocationCase or a busyCase. It prints as its name.
type benchCase fmt.Stringer

func asCases[T benchCase](list []T) (cases []benchCase) {
	for _, c := range list {
		cases = append(cases, c)
	}
	return cases
}

// chosen returns the cases of one kind that the flags ask for.
func chosen[T benchCase](b *bench) (cases []T) {
	for _, c := range b.cases {
		if c, ok := c.(T); ok {
			cases = append(cases, c)
		}
	}
	return cases
}

func (b *bench) print(ctx context.Context, out io.Writer) error {
	printer := report.Printer{Out: out, JSON: b.json}
	for _, section := range []func(context.Context) (report.Table, error){b.compare, b.allocations, b.busy} {
		table, err := section(ctx)
		if err == nil && !table.Empty() {
			err = printer.Add(table)
		}
		if err != nil {
			return err
		}
	}
	return printer.Finish()
}

func (b *bench) work(test opsbench.Test, size benchkit.Size, memory opsbench.Memory) opsbench.Case {
	return opsbench.Case{Test: test, Size: size, Memory: memory, Window: opsbench.DefaultWindow, Time: b.time}
}

// withClient starts a new agent and a new second process, as each run of ucx_perftest does.
func (b *bench) withClient(ctx context.Context, transport string, use func(*opsbench.Client) error) error {
	cfg := ferry.Config{Transports: []string{transport}}
	return benchkit.WithChild(ctx, cfg, b.profiles.ChildArgs(), func(agent *ferry.Agent, ticket string) error {
		client, err := opsbench.Connect(ctx, agent, ticket)
		if err != nil {
			return err
		}
		return use(client)
	})
}
