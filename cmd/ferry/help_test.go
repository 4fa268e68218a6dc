package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferry/ferry/internal/testkit"
)

var variableName = regexp.MustCompile(`FERRY_[A-Z_]*[A-Z]\b`)

// shownCommands are cmd and all below it that the help lists.
func shownCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, shownCommands(sub)...)
		}
	}
	return all
}

// variablesOf are those that a command's own help names.
func variablesOf(cmd *cobra.Command) []string {
	return variableName.FindAllString(cmd.Long+"\n"+cmd.LocalFlags().FlagUsages(), -1)
}

func TestEveryCommandsHelpHasExamplesThatItAccepts(t *testing.T) {
	invocation := regexp.MustCompile(`\bferry ([^#|)\n]*)`)
	for _, cmd := range shownCommands(newRootCommand()) {
		var help strings.Builder
		root := newRootCommand()
		root.SetOut(&help)
		root.SetArgs(append(strings.Fields(cmd.CommandPath())[1:], "--help"))
		testkit.Must(t, root.Execute())
		if !strings.Contains(help.String(), "Examples:\n"+cmd.Example) || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example:\n%s", cmd.CommandPath(), &help)
		}
		for _, example := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
			if err := parse(strings.Fields(example[1])); err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func parse(words []string) error {
	cmd, rest, err := newRootCommand().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestTheHelpNamesEveryVariable(t *testing.T) {
	var named []string
	for _, cmd := range shownCommands(newRootCommand()) {
		named = append(named, variablesOf(cmd)...)
	}
	for _, pattern := range []string{"*.go", "../../internal/settings/*.go"} {
		sources, err := filepath.Glob(pattern)
		if err != nil || len(sources) == 0 {
			t.Fatalf("%s: no files, %v", pattern, err)
		}
		for _, source := range sources {
			text, err := os.ReadFile(source)
			testkit.Must(t, err)
			for _, name := range variableName.FindAllString(string(text), -1) {
				if !slices.Contains(named, name) && !strings.HasSuffix(source, "_test.go") {
					t.Errorf("%s has %s, which no help names", source, name)
				}
			}
		}
	}
}

func TestEveryVariableOfAnAgentDoesWhatItsFlagDoes(t *testing.T) {
	for _, name := range variablesOf(newRootCommand()) {
		t.Setenv(name, "")
	}
	newRootCommand().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		var f agentFlags
		var root cobra.Command
		f.addTo(&root)
		name, value, typed := variableName.FindString(flag.Usage), "7", "7"
		if flag.Name == "secret-file" {
			typed = filepath.Join(t.TempDir(), "secret")
			testkit.Must(t, os.WriteFile(typed, []byte(value), 0o600))
		}
		t.Setenv(name, value)
		byVariable := settingsOf(&f)
		t.Setenv(name, "")
		testkit.Must(t, root.PersistentFlags().Set(flag.Name, typed))
		if byFlag := settingsOf(&f); byVariable != byFlag {
			t.Errorf("%s gives\n%s\nand --%s gives\n%s", name, byVariable, flag.Name, byFlag)
		}
	})
}

func settingsOf(f *agentFlags) string {
	config, err := f.config()
	return fmt.Sprintf("%+v %v", config, err)
}

// The record takes the variables from the help, so this is what holds the code to their names.
func TestEveryVariableOfAnAgentIsRead(t *testing.T) {
	settings := func() string { return settingsOf(new(agentFlags)) }
	names := variablesOf(newRootCommand())
	for _, name := range names {
		t.Setenv(name, "")
	}
	unset := settings()
	for _, name := range names {
		t.Setenv(name, "7")
		set := settings()
		if t.Setenv(name, ""); set == unset || settings() != unset {
			t.Errorf("%s makes no difference of its own", name)
		}
	}
}
