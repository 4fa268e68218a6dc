package main

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder/disk"
	"github.com/ferry/ferry/internal/folder/server"
)

func newServeCommand(flags *agentFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a folder, read-only, until interrupted",
		Long: `Serve prints a ticket as the first line of its output, and serves the folder to everyone
who has the ticket, until it is interrupted. It follows links, also out of the folder.`,
		Example: `  ferry serve ./model                  # to this host
  ferry serve --listen :7000 ./model   # to other hosts too`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("serve needs one folder: ferry serve DIR")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return serve(cmd, flags, args[0]) },
	}
}

func serve(cmd *cobra.Command, flags *agentFlags, dir string) error {
	config, err := flags.config()
	if err != nil {
		return err
	}
	source, err := disk.NewSource(dir)
	if err != nil {
		return err
	}
	agent, err := ferry.New(config)
	if err != nil {
		return err
	}
	defer agent.Close()
	folderServer, err := server.New(agent, source)
	if err != nil {
		return err
	}
	// Whoever reads the ticket from a pipe may close it after the first line.
	signal.Ignore(syscall.SIGPIPE)
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), agent.Ticket()); err != nil {
		return fmt.Errorf("can't print the ticket: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "serving %q %s\n", dir, audience(agent.Ticket(), config.Listen))
	return folderServer.Run(cmd.Context())
}
