package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

// A bench is what the flags ask for, and the contenders so far.
type bench struct {
	sections                []section
	places                  []place
	blocks, sizes           []benchkit.Size
	repeats, rounds         int
	time                    time.Duration
	model, tree             string
	cache, dir, out, module string
	skipNIXLAPI, verbose    bool
	profiles                report.Profiles
	entries                 []entry
}

func parseFlags(args []string) (_ *bench, err error) {
	b := &bench{
		sections: sections, places: []place{oneHost, overTCP},
		blocks: []benchkit.Size{256, 4 << 10, 32 << 10, 128 << 10},
		sizes:  []benchkit.Size{8, 256, 4 << 10, 64 << 10, 1 << 20},
	}
	flags := flag.NewFlagSet("peers", flag.ContinueOnError)
	report.ChoiceFlag(flags, "sections", &b.sections)
	report.ChoiceFlag(flags, "transports", &b.places)
	flags.Func("blocks", fmt.Sprintf("block `sizes` for transfers (default %v)", b.blocks), func(text string) (err error) {
		b.blocks, err = limits.ParseBlocks(text)
		return err
	})
	flags.Func("sizes", fmt.Sprintf("message `sizes` for latency (default %v)", b.sizes), func(text string) (err error) {
		b.sizes, err = benchkit.ParseSizes(text)
		return err
	})
	flags.IntVar(&b.repeats, "repeats", 3, "turns that the things compared take")
	flags.IntVar(&b.rounds, "rounds", 3, "timed rounds in each turn at transfers")
	flags.DurationVar(&b.time, "time", 200*time.Millisecond, "about how long each turn at latency lasts")
	flags.StringVar(&b.model, "model", "", "a model's `folder` to pull (default: download "+modelName+")")
	flags.StringVar(&b.tree, "tree", "", "a `folder` of many files to pull (default: the Go installation)")
	flags.StringVar(&b.dir, "dir", "", "a `folder` on the disk that pulls use (default: the cache)")
	flags.StringVar(&b.cache, "cache", "", "the `folder` to install into (default: ferry-peers in the user's cache)")
	flags.StringVar(&b.out, "out", filepath.Join("build", "peers"), "the `folder` for the results")
	flags.BoolVar(&b.skipNIXLAPI, "skip-nixl-api", false, "leave out ferry.nixl, which needs a C compiler")
	flags.BoolVar(&b.verbose, "v", false, "log every turn")
	b.profiles.AddFlags(flags)
	if err := report.ParseFlags(flags, args); err != nil {
		return nil, err
	}
	b.blocks, b.sizes = ascending(b.blocks), ascending(b.sizes)
	if b.cache == "" {
		if b.cache, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("%w; name a folder with -cache", err)
		}
		b.cache = filepath.Join(b.cache, "ferry-peers")
	}
	if b.cache, err = filepath.Abs(b.cache); err != nil {
		return nil, err
	}
	return b, b.validate()
}

func ascending(sizes []benchkit.Size) []benchkit.Size {
	return slices.Compact(slices.Sorted(slices.Values(sizes)))
}

func (b *bench) validate() error {
	if b.repeats < 1 || b.rounds < 1 {
		return errors.New("-repeats and -rounds must be at least 1")
	}
	for _, size := range b.sizes {
		if err := b.pingPong(size).Validate(); err != nil {
			return err
		}
	}
	for name, folder := range map[string]string{"-model": b.model, "-tree": b.tree, "-dir": b.dir} {
		if folder == "" {
			continue
		}
		if _, err := os.ReadDir(folder); err != nil {
			return fmt.Errorf("%s needs a folder: %w", name, err)
		}
	}
	return nil
}
