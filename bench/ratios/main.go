// Command ratios measures ferry against its speed targets, and prints Markdown tables.
//
// Most targets are ratios to bench/limits, which it builds and runs in turns with ferry on the same
// work. Run it inside the module, on a quiet Linux machine: go run ./bench/ratios
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"

	"github.com/ferry/ferry/internal/kvbench"
)

// childArg, followed by a profile's path or an empty argument, makes this program the far side.
const childArg = "second-process"

type section struct {
	name    string
	measure func(*bench, context.Context) ([]table, error)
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

func main() {
	log.SetFlags(0)
	log.SetPrefix("ratios: ")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 2 && args[0] == childArg {
		return profiled(args[1], func() error { return kvbench.RunChild(ctx, os.Stdin, out) })
	}
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	return profiled(b.nearProfile, func() error { return b.report(ctx, out) })
}

func (b *bench) report(ctx context.Context, out io.Writer) error {
	var all []table
	for _, s := range b.sections {
		tables, err := s.measure(b, ctx)
		if err != nil {
			return err
		}
		if all = append(all, tables...); b.json {
			continue
		}
		for _, t := range tables {
			if _, err := io.WriteString(out, t.markdown()); err != nil {
				return err
			}
		}
	}
	if !b.json {
		return nil
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(all)
}

// profiled writes a CPU profile of work, unless path is empty.
func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return cmp.Or(err, file.Close())
}
