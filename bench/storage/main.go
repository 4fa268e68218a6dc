// Command storage measures ferry's files in turns with fio, and its objects in turns with rclone,
// and prints Markdown tables with each ratio beside its target. Run it on a quiet Linux machine:
// go run ./bench/storage
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/storagebench"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// A benchCase is a workload at full size. It is of objects if it has settings for rclone.
type benchCase struct {
	name string
	storagebench.Workload
	rclone map[ferry.Op][]string
}

func (c benchCase) String() string { return c.name }

// A bench is what the flags ask for.
type bench struct {
	cases                      []benchCase
	ops                        []ferry.Op
	dir, tmpfs, profile        string
	repeats, depth, shrink     int
	time, timeout              time.Duration
	skipRivals, json, progress bool
}

func main() { report.Main("storage", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	if err := b.findPrograms(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	return report.Profiled(b.profile, func() error {
		return benchkit.WithAgent(ferry.Config{}, func(agent *ferry.Agent) error { return b.print(ctx, agent, out) })
	})
}

func parseFlags(args []string) (*bench, error) {
	b := &bench{cases: slices.Concat(fileCases, objectCases), ops: storagebench.Ops}
	flags := flag.NewFlagSet("storage", flag.ContinueOnError)
	report.ChoiceFlag(flags, "cases", &b.cases)
	report.ChoiceFlag(flags, "ops", &b.ops)
	flags.StringVar(&b.dir, "dir", os.TempDir(), "a `folder` on the disk to measure, which also holds the server's data")
	flags.StringVar(&b.tmpfs, "tmpfs", "/dev/shm", "a `folder` in RAM, for the files that objects are copied to and from")
	flags.IntVar(&b.repeats, "repeats", 3, "turns that the things compared take")
	flags.IntVar(&b.depth, "depth", 16, "calls in flight on a file: 2, 4, 8 and so on up to 256")
	flags.IntVar(&b.shrink, "shrink", 1, "move this many times less, for a quick look: 1, 2, 4 and so on up to 64")
	flags.DurationVar(&b.time, "time", 400*time.Millisecond, "about how long a turn on a file lasts, at least")
	flags.DurationVar(&b.timeout, "timeout", 30*time.Minute, "give up on the whole run after this long")
	flags.BoolVar(&b.skipRivals, "skip-rivals", false, "measure ferry alone, without ratios")
	flags.BoolVar(&b.progress, "v", false, "log the figure of every turn")
	flags.BoolVar(&b.json, "json", false, "print JSON instead of Markdown")
	flags.StringVar(&b.profile, "cpuprofile", "", "write ferry's CPU profile to `file`")
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	powerOfTwo := func(n, least, most int) bool { return least <= n && n <= most && n&(n-1) == 0 }
	switch {
	case b.repeats < 1:
		return nil, errors.New("-repeats must be at least 1")
	case !powerOfTwo(b.depth, 2, 256):
		return nil, errors.New("-depth must be a power of two from 2 to 256, so that fio's jobs get equal shares")
	case !powerOfTwo(b.shrink, 1, 64):
		return nil, errors.New("-shrink must be a power of two up to 64")
	case b.depth*b.shrink*mib > fileSize:
		return nil, errors.New("-shrink leaves fewer blocks than -depth")
	case b.time <= 0 || b.timeout <= 0:
		return nil, errors.New("-time and -timeout must be positive")
	}
	return b, nil
}

// findPrograms fails before the first measurement, and not after the last that can do without.
func (b *bench) findPrograms() error {
	for _, c := range b.cases {
		programs := []string{"fio"}
		if c.rclone != nil {
			programs = []string{"rclone", "weed"}
		}
		if b.skipRivals {
			programs = programs[1:]
		}
		for _, program := range programs {
			if _, err := exec.LookPath(program); err != nil {
				return fmt.Errorf("%s: %w; install it as docs/bench.md says, or choose other -cases", c, err)
			}
		}
	}
	return nil
}

func (b *bench) print(ctx context.Context, agent *ferry.Agent, out io.Writer) error {
	printer := report.Printer{Out: out, JSON: b.json}
	for _, section := range []func(context.Context, *ferry.Agent) (report.Table, error){b.files, b.objects} {
		table, err := section(ctx, agent)
		if err == nil && !table.Empty() {
			err = printer.Add(table)
		}
		if err != nil {
			return err
		}
	}
	return printer.Finish()
}
