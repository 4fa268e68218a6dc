package main

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/exporter"
	"github.com/ferry/ferry/internal/folder/server"
	"github.com/ferry/ferry/internal/settings"
	"github.com/ferry/ferry/metrics"
)

func newServeCommand(flags *agentFlags) *cobra.Command {
	var metricsAddress string
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a folder or an S3 prefix, read-only, until interrupted",
		Long: `Serve prints a ticket as the first line of its output, and serves the folder to everyone
who has the ticket, until it is interrupted. It follows links, also out of the folder.
DIR may be s3://bucket/prefix, with the usual AWS variables.`,
		Example: `  ferry serve ./model                  # to this host
  ferry serve --listen :7000 ./model   # to other hosts too
  ferry serve s3://models/gpt2`,
		ValidArgsFunction: folders,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("serve needs one folder: ferry serve DIR")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return serve(cmd, flags, args[0], metricsAddress) },
	}
	cmd.Flags().StringVar(&metricsAddress, "metrics", "",
		"`address` on which Prometheus can scrape /metrics, such as :9400 (default: $FERRY_METRICS, or none)")
	return cmd
}

func serve(cmd *cobra.Command, flags *agentFlags, dir, metricsAddress string) error {
	config, err := flags.config()
	if err != nil {
		return err
	}
	source, err := openSource(cmd.Context(), dir)
	if cmd.Context().Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	agent, err := ferry.New(config)
	if err != nil {
		return err
	}
	defer agent.Close()
	folderServer, err := server.New(agent, source, config.Logger)
	if err != nil {
		return err
	}
	var scraping string
	if address := settings.Address(settings.Or(metricsAddress, "FERRY_METRICS")); address != "" {
		scraped, err := exporter.Start(address)
		if err != nil {
			return err
		}
		defer scraped.Close()
		scraped.MustRegister(metrics.NewCollector(agent))
		scraping = fmt.Sprintf("metrics at http://%s/metrics\n", scraped.Addr)
	}
	// Whoever reads the ticket from a pipe may close it after the first line.
	signal.Ignore(syscall.SIGPIPE)
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), agent.Ticket()); err != nil {
		return fmt.Errorf("can't print the ticket: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "serving %q %s\n%s", dir, audience(agent.Ticket(), config.Listen), scraping)
	return folderServer.Run(cmd.Context())
}
