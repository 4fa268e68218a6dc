package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the Go and the system that it was built for",
		Example: "  ferry version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), version.Text())
			return err
		},
	}
}
