//go:build linux

package doctest

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
)

func TestTheReadmesCommandsWork(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	const weights = "some weights"
	home := t.TempDir()
	testkit.Must(t, os.Mkdir(filepath.Join(home, "model"), 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(home, "model", "weights"), []byte(weights), 0o600))

	var ticket string
	for line := range strings.Lines(blocks(t, "README.md", "sh")[0].code) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ReplaceAll(line, "TICKET", ticket))
		if slices.Contains(words, "bench") {
			words = append(words, "--shapes=8b", "--pool=16MiB", "--rounds=1")
		}
		command := exec.CommandContext(ctx, filepath.Join(home, words[0]), words[1:]...)
		command.Dir, command.Env = home, []string{}
		if words[0] == "go" {
			command = exec.CommandContext(ctx, "go", words[1:]...)
			command.Dir, command.Env = root, append(os.Environ(), "GOBIN="+home)
		}
		if slices.Contains(words, "serve") {
			ticket = firstLine(t, command)
		} else if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
	if copied, err := os.ReadFile(filepath.Join(home, "copy", "weights")); string(copied) != weights {
		t.Errorf("the copy holds %q (%v), want %q", copied, err, weights)
	}
}

// firstLine leaves the command running, until its context ends.
func firstLine(t *testing.T, command *exec.Cmd) string {
	stdout, err := command.StdoutPipe()
	testkit.Must(t, err)
	command.Stderr = t.Output()
	testkit.Must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	return line
}
