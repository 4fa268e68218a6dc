package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/info"
)

func newInfoCommand(flags *agentFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info [TICKET]",
		Short: "Show the routes, and what is in the way of a faster one",
		Long: `Info shows this host's routes, devices, distances and limits, and what is in the way of a faster route.
With the ticket of any agent it adds which routes reach that peer, and what transfers should take.`,
		Example: `  ferry info
  ferry info --json | jq .obstacles
  ferry info "$ticket"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("info takes at most one ticket: ferry info [TICKET]")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := gatherInfo(cmd.Context(), flags, args)
			switch {
			case cmd.Context().Err() != nil:
				return errors.New("interrupted")
			case err != nil:
				return err
			case asJSON:
				return report.WriteJSON(cmd.OutOrStdout())
			}
			return report.WriteText(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of tables")
	return cmd
}

func gatherInfo(ctx context.Context, flags *agentFlags, tickets []string) (*info.Report, error) {
	config, err := flags.config()
	if err != nil {
		return nil, err
	}
	system, err := info.ThisSystem(config)
	if err != nil {
		return nil, err
	}
	report, err := info.Describe(system, config.Transports)
	if err != nil || len(tickets) == 0 {
		return report, err
	}
	config.Listen = "" // it only dials, and the program that it stands for may have the port
	agent, err := ferry.New(config)
	if err != nil {
		return nil, err
	}
	defer leave(agent)
	peer, err := agent.Connect(ctx, pastedTicket(tickets[0]))
	if err != nil {
		return nil, err
	}
	return report, report.AddPeer(ctx, peer)
}
