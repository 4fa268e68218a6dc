package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/internal/opsbench"
)

// benchChildCommand, followed by a benchmark's name, is what that runs as its second process.
const benchChildCommand = "second-process"

// A benchmark is the flags of a subcommand of `ferry bench`, which make either of its sides.
type benchmark interface {
	// nearFlags names the flags that a server would have to ignore.
	nearFlags() []string
	farSide() (benchkit.FarSide, error)
	// nearSide checks all the work before any of it runs.
	nearSide(ctx context.Context, out io.Writer, json bool) (benchkit.NearSide, error)
}

func newBenchCommand(flags *agentFlags) *cobra.Command {
	bench := &cobra.Command{
		Use:   "bench",
		Short: "Measure transfers, messages, atomics and storage",
		Example: `  ferry bench kv
  ferry bench ops --transports tcp
  ferry bench storage /mnt/nvme --direct`,
		Args: cobra.NoArgs,
		// Without a function to run, cobra would take a mistyped benchmark for a call for help.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	child := &cobra.Command{Use: benchChildCommand, Hidden: true}
	child.AddCommand(newChildCommand("kv", kvbench.Server(kvbench.MaxPool)), newChildCommand("ops", opsbench.Serve))
	bench.AddCommand(newBenchKVCommand(flags), newBenchOpsCommand(flags), newBenchStorageCommand(flags), child)
	return bench
}

func newChildCommand(name string, serve benchkit.FarSide) *cobra.Command {
	return &cobra.Command{
		Use:  name,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return benchkit.RunChild(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), serve)
		},
	}
}

// runsBenchmark gives cmd the ticket, the flags and the three ways to run that benchmarks share.
func runsBenchmark(cmd *cobra.Command, flags *agentFlags, b benchmark) *cobra.Command {
	json := cmd.Flags().Bool("json", false, "print JSON instead of a table")
	serve := cmd.Flags().Bool("serve", false, "print a ticket, and be the far side for other hosts until interrupted")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := flags.config()
		switch {
		case err != nil:
			return err
		case *serve && len(args) > 0:
			return errors.New("--serve prints a ticket, and takes none")
		case *serve:
			return serveBenchmark(cmd, cfg, b)
		}
		near, err := b.nearSide(cmd.Context(), cmd.OutOrStdout(), *json)
		switch {
		case err != nil:
		case len(args) == 0:
			err = benchkit.WithChild(cmd.Context(), cfg, []string{"bench", benchChildCommand, cmd.Name()}, near)
		default:
			err = benchkit.WithAgent(cfg, func(agent *ferry.Agent) error { return near(agent, pastedTicket(args[0])) })
		}
		return benchOutcome(err)
	}
	return cmd
}

func benchOutcome(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	}
	return err
}

func serveBenchmark(cmd *cobra.Command, cfg ferry.Config, b benchmark) error {
	for _, name := range append(b.nearFlags(), "json") {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for the side that takes the ticket, not for --serve", name)
		}
	}
	serve, err := b.farSide()
	if err != nil {
		return err
	}
	return benchkit.WithAgent(cfg, func(agent *ferry.Agent) error {
		return serve(cmd.Context(), agent, func() error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), agent.Ticket())
			cmd.PrintErrf("Serving %s.\n", audience(agent.Ticket(), cfg.Listen))
			cmd.PrintErrf("Run `%s TICKET` with the ticket above. Interrupt to stop.\n", cmd.CommandPath())
			return err
		})
	})
}
