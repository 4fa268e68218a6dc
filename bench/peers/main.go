// Command peers installs NIXL, Mooncake, UCX, rsync and tar, and has them and ferry do the same work
// in turns. It prints Markdown tables with each figure beside its goal, and writes them to a folder
// with JSON and plots. Run it inside the module, on a quiet Linux machine: go run ./bench/peers
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/internal/opsbench"
)

// The arguments that make this program one of ferry's second processes.
const (
	transferChild = "transfer-process"
	messageChild  = "message-process"
)

var farSides = map[string]benchkit.FarSide{transferChild: kvbench.Server(kvbench.MaxPool), messageChild: opsbench.Serve}

func (b *bench) childArgs(kind string) []string {
	return append([]string{kind}, b.profiles.ChildArgs()...)
}

type section struct {
	name string
	// prepare fetches and builds what the section needs, before the network is left behind.
	prepare func(*bench, context.Context) error
	measure func(*bench, context.Context) (findings, error)
}

func (s section) String() string { return s.name }

var sections = []section{
	{"transfers", (*bench).prepareTransfers, (*bench).transfers},
	{"latency", func(*bench, context.Context) error { return nil }, (*bench).latency},
	{"pull", (*bench).preparePull, (*bench).pull},
}

func main() { report.Main("peers", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 && report.IsChild(args[1:]) && farSides[args[0]] != nil {
		return report.RunChild(ctx, args[1:], out, farSides[args[0]])
	}
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		return errors.New("the peers run on Linux only")
	}
	if b.module, err = findModule(ctx); err != nil {
		return err
	}
	if netns.Inside() {
		if err := netns.RaiseLoopback(); err != nil {
			return err
		}
		return b.profiles.RunNear(func() error { return b.measure(ctx, out) })
	}
	if err := b.prepare(ctx); err != nil {
		return err
	}
	// The peers take every interface that they find. Ferry goes along, to get the same loopback device.
	return netns.Rerun(ctx, args, out)
}

func (b *bench) prepare(ctx context.Context) error {
	if err := os.MkdirAll(b.out, 0o755); err != nil {
		return fmt.Errorf("-out: %w", err)
	}
	if err := b.installPeers(ctx); err != nil {
		return err
	}
	for _, s := range b.sections {
		if err := s.prepare(b, ctx); err != nil {
			return err
		}
	}
	return nil
}

// measure goes on after a section has failed, since the others may have taken minutes.
func (b *bench) measure(ctx context.Context, out io.Writer) (failures error) {
	results := output{folder: b.out, screen: out}
	if err := results.add(findings{tables: []report.Table{b.setup(ctx)}}, nil); err != nil {
		return err
	}
	for _, s := range b.sections {
		began := time.Now()
		found, err := s.measure(b, ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			err = results.add(found, b.entries)
		}
		if err != nil {
			failures = errors.Join(failures, err)
			log.Printf("%s failed, for the reason given at the end", s)
		}
		log.Printf("%s took %v", s, time.Since(began).Round(time.Second))
	}
	log.Printf("the results are in %s", b.out)
	return failures
}
