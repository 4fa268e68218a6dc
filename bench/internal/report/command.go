package report

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/ferry/ferry/internal/benchkit"
)

// Main runs a command until it ends or is interrupted.
func Main(name string, run func(ctx context.Context, args []string, out io.Writer) error) {
	log.SetFlags(0)
	log.SetPrefix(name + ": ")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

// ParseFlags leaves an error to the caller, to be reported once. Only a call for help prints the
// flags.
func ParseFlags(flags *flag.FlagSet, args []string) error {
	var usage strings.Builder
	flags.SetOutput(&usage)
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(os.Stderr, &usage)
	} else if err == nil && flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return err
}

// ChoiceFlag narrows chosen, which starts with every option.
func ChoiceFlag[T any](flags *flag.FlagSet, name string, chosen *[]T) {
	options := *chosen
	flags.Func(name, fmt.Sprintf("`names`, of %v (default all)", options), func(text string) (err error) {
		*chosen, err = benchkit.Choose(options, text)
		return err
	})
}
