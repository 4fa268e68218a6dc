package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/kvbench"
)

// A bench is what the flags ask for.
type bench struct {
	sections []section
	// blocks is empty unless the flag was given: sections have their own defaults.
	blocks                  []kvbench.BlockSize
	cases                   []benchCase
	ops                     []ferry.Op
	transports              []string
	repeats, rounds         int
	skipLimits, json        bool
	nearProfile, farProfile string
	// children counts the second processes so far, to number their profiles.
	children int
}

func parseFlags(args []string) (*bench, error) {
	ops := []ferry.Op{ferry.Read, ferry.Write}
	b := &bench{sections: sections, cases: cases, ops: ops}
	flags := flag.NewFlagSet("ratios", flag.ContinueOnError)
	choiceFlag(flags, "sections", &b.sections)
	choiceFlag(flags, "cases", &b.cases)
	choiceFlag(flags, "ops", &b.ops)
	flags.Func("blocks", "block `sizes` for bandwidth (default 32k,4k,256) and ticker (default 4k)", b.setBlocks)
	flags.Func("transports", "`routes` to force on every case, such as shm/ring", func(text string) error {
		b.transports = strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
		return nil
	})
	flags.IntVar(&b.repeats, "repeats", 3, "turns that the things compared take, in the bandwidth and scale sections")
	flags.IntVar(&b.rounds, "rounds", 5, "timed rounds in each measurement")
	flags.BoolVar(&b.skipLimits, "skip-limits", false, "measure ferry alone, without ratios")
	flags.BoolVar(&b.json, "json", false, "print JSON instead of Markdown")
	flags.StringVar(&b.nearProfile, "cpuprofile", "", "write the initiator's CPU profile to `file`")
	flags.StringVar(&b.farProfile, "far-cpuprofile", "", "write each second process's CPU profile to `file`.1, file.2 and so on")
	// The caller reports an error, once; only a call for help prints the flags.
	var usage strings.Builder
	flags.SetOutput(&usage)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(os.Stderr, &usage)
		return nil, err
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case b.repeats < 1 || b.rounds < 1:
		return nil, errors.New("-repeats and -rounds must be at least 1")
	}
	return b, nil
}

// choiceFlag narrows chosen, which starts with every option.
func choiceFlag[T any](flags *flag.FlagSet, name string, chosen *[]T) {
	options := *chosen
	flags.Func(name, fmt.Sprintf("`names`, of %v (default all)", options), func(text string) (err error) {
		*chosen, err = kvbench.Choose(options, text)
		return err
	})
}

func (b *bench) setBlocks(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		size, err := kvbench.ParseSize(word)
		if err != nil {
			return err
		}
		if size < 128 || size > 128<<10 || size&(size-1) != 0 {
			return fmt.Errorf("%q is not a power of two from 128 to 128k, which limits needs", word)
		}
		b.blocks = append(b.blocks, kvbench.BlockSize(size))
	}
	return nil
}

func (b *bench) blocksOr(defaults ...kvbench.BlockSize) []kvbench.BlockSize {
	if len(b.blocks) == 0 {
		return defaults
	}
	return b.blocks
}
