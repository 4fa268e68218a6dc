package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/bucket"
	"github.com/ferry/ferry/internal/folder/client"
	"github.com/ferry/ferry/internal/folder/report"
	"github.com/ferry/ferry/internal/s3url"
)

func newPullCommand(flags *agentFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "pull [TICKET] DIR",
		Short: "Copy a served folder",
		Long: `Pull copies the folder of a "ferry serve" into DIR, checks it with xxh3, and succeeds when
the data is on disk. Run again, it fetches only what is missing or different.
DIR may be s3://bucket/prefix, with the usual AWS variables.
Without TICKET it uses $FERRY_TICKET, which other users can't see in the list of processes.`,
		Example: `  ferry pull "$ticket" ./model
  FERRY_TICKET=$ticket ferry pull ./model
  ferry pull "$ticket" s3://models/gpt2`,
		ValidArgsFunction: folders,
		RunE: func(cmd *cobra.Command, args []string) error {
			ticket, dir, err := pullArguments(args, os.Getenv("FERRY_TICKET"))
			if err != nil {
				return err
			}
			return pull(cmd, flags, ticket, dir)
		},
	}
}

func pullArguments(args []string, fromEnvironment string) (ticket, dir string, err error) {
	switch len(args) {
	case 1:
		ticket, dir = fromEnvironment, args[0]
	case 2:
		ticket, dir = args[0], args[1]
	}
	if s3url.Is(ticket) {
		return "", "", fmt.Errorf("%q is not a ticket: ferry serve gives one for it", ticket)
	}
	ticket = pastedTicket(ticket)
	// A folder that was named after a ticket would show its secret to everyone.
	if ticket == "" || dir == "" || pastedTicket(dir) == ticket || isTicket(dir) {
		return "", "", errors.New("pull needs a ticket and a folder: ferry pull TICKET DIR, or FERRY_TICKET=TICKET ferry pull DIR")
	}
	return ticket, dir, nil
}

func pull(cmd *cobra.Command, flags *agentFlags, ticket, dir string) error {
	began := time.Now()
	config, err := flags.config()
	if err != nil {
		return err
	}
	agent, err := ferry.New(config)
	if err != nil {
		return err
	}
	defer leave(agent)
	destination, err := openDestination(cmd.Context(), agent, dir)
	if err != nil {
		return err
	}
	// A closed pipe for the output must not end the process in the middle of an upload.
	signal.Ignore(syscall.SIGPIPE)
	err = pullInto(cmd, agent, ticket, destination, began)
	if err != nil && cmd.Context().Err() != nil {
		err = errors.New("interrupted; run the pull again to resume")
	}
	if leftBehind := destination.Close(); err != nil && leftBehind != nil {
		return fmt.Errorf("%w; %w", err, leftBehind)
	}
	return err
}

// leave tells the server that this is no crash, without waiting long for one that has stopped.
func leave(agent *ferry.Agent) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		agent.Close()
	}()
	select {
	case <-closed:
	case <-time.After(200 * time.Millisecond):
	}
}

func pullInto(cmd *cobra.Command, agent *ferry.Agent, ticket string, destination folder.Destination, began time.Time) error {
	served, err := client.Connect(cmd.Context(), agent, ticket)
	if err != nil {
		return err
	}
	progress := report.New(cmd.OutOrStdout(), served.Manifest, &served.Progress, began)
	if err := progress.During(func() error { return served.Pull(cmd.Context(), destination) }); err != nil {
		return err
	}
	if _, isBucket := destination.(*bucket.Destination); isBucket {
		if lost := bucket.LostModes(served.Manifest); lost != "" {
			fmt.Fprintln(cmd.OutOrStdout(), lost)
		}
	}
	return progress.Conclude()
}
