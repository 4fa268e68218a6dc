package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/kvbench"
)

// benchChildCommand is what `ferry bench kv` runs as its second process.
const benchChildCommand = "second-process"

func newBenchCommand(flags *agentFlags) *cobra.Command {
	bench := &cobra.Command{
		Use:   "bench",
		Short: "Measure transfers",
		Args:  cobra.NoArgs,
		// Without a function to run, cobra would take a mistyped benchmark for a call for help.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	bench.AddCommand(newBenchKVCommand(flags), &cobra.Command{
		Use:    benchChildCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return kvbench.RunChild(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return bench
}

func newBenchKVCommand(flags *agentFlags) *cobra.Command {
	var kv kvFlags
	cmd := &cobra.Command{
		Use:   "kv [TICKET]",
		Short: "Move an LLM's KV cache between two processes, and check every byte",
		Long: "Move the KV cache of a 4,096-token prompt between two processes, in shuffled blocks, and check\n" +
			"every byte. The other process is started here, unless TICKET names one that runs with --serve.",
		Example: "  ferry bench kv\n" +
			"  ferry bench kv --shapes 8b --ops read --transports tcp --json\n" +
			"  ferry bench kv --serve --listen :7000    # on one host\n" +
			"  ferry bench kv TICKET                    # on another",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := flags.config()
			switch {
			case err != nil:
				return err
			case kv.serve && len(args) > 0:
				return errors.New("--serve prints a ticket, and takes none")
			case kv.serve:
				return serveKV(cmd, cfg, &kv)
			}
			if err = measureKV(cmd, cfg, &kv, args); errors.Is(err, context.Canceled) {
				return errors.New("interrupted")
			}
			return err
		},
	}
	kv.addTo(cmd)
	return cmd
}

func serveKV(cmd *cobra.Command, cfg ferry.Config, kv *kvFlags) error {
	poolLimit, err := kv.servedPool(cmd)
	if err != nil {
		return err
	}
	return kvbench.WithAgent(cfg, func(agent *ferry.Agent) error {
		return kvbench.Serve(cmd.Context(), agent, poolLimit, func() error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), agent.Ticket())
			cmd.PrintErrf("Serving %s.\n", audience(agent.Ticket(), cfg.Listen))
			cmd.PrintErrln("Run `ferry bench kv TICKET` with the ticket above. Interrupt to stop.")
			return err
		})
	})
}

func measureKV(cmd *cobra.Command, cfg ferry.Config, kv *kvFlags, ticket []string) error {
	workloads, ops, err := kv.plan()
	if err != nil {
		return err
	}
	ctx, report := cmd.Context(), &kvReport{out: cmd.OutOrStdout(), json: kv.json}
	measure := func(client *kvbench.Client) error {
		for _, w := range workloads {
			if err := client.Run(ctx, w, ops, kv.rounds, report.add); err != nil {
				return err
			}
		}
		return report.finish()
	}
	if len(ticket) == 0 {
		return kvbench.WithChild(ctx, cfg, []string{"bench", benchChildCommand}, measure)
	}
	return kvbench.WithAgent(cfg, func(agent *ferry.Agent) error {
		client, err := kvbench.Connect(ctx, agent, pastedTicket(ticket[0]))
		if err != nil {
			return err
		}
		return measure(client)
	})
}
