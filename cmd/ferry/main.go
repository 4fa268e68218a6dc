// Command ferry copies folders between processes and hosts, describes the routes, and measures their speed.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/internal/printable"
	"github.com/ferry/ferry/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, errorLine(err))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ferry",
		Short: "Move bytes between processes, on one host or many",
		Example: `  ferry serve ./model        # prints a ticket
  ferry pull TICKET ./copy   # in another terminal
  ferry info                 # this host's routes
  ferry bench kv             # and their speed`,
		Version:       version.Text(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// Suggestions take several lines.
		DisableSuggestions: true,
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v for good
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	flags := &agentFlags{}
	flags.addTo(root)
	root.AddCommand(newServeCommand(flags), newPullCommand(flags))
	root.AddCommand(newInfoCommand(flags), newBenchCommand(flags))
	root.AddCommand(withoutAgentFlags(newVersionCommand()), withoutAgentFlags(newCompletionCommand()))
	return root
}

// withoutAgentFlags keeps them out of the help of a command that starts no agent.
func withoutAgentFlags(cmd *cobra.Command) *cobra.Command {
	cmd.SetUsageTemplate(strings.ReplaceAll(cmd.UsageTemplate(), ".HasAvailableInheritedFlags", "false"))
	return cmd
}

// errorLine names the program once, though the library's errors name it too.
func errorLine(err error) string {
	text := strings.ReplaceAll(err.Error(), ": ferry: ", ": ")
	return "ferry: " + printable.Line(strings.TrimPrefix(text, "ferry: "))
}
