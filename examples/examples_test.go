package examples

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/ferry/ferry" // so that a change to the library voids a cached result
)

func TestDecodePullsWhatPrefillComputed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	// The test cache knows only the files that the test itself looks at.
	for _, example := range []string{"prefill", "decode"} {
		if _, err := os.ReadDir(example); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", dir, "./prefill", "./decode").CombinedOutput(); err != nil {
		t.Fatalf("building: %v\n%s", err, output)
	}

	prefill := exec.CommandContext(ctx, filepath.Join(dir, "prefill"))
	prefill.Stderr = os.Stderr
	stdout, err := prefill.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := prefill.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		t.Fatalf("prefill printed no ticket: %v", prefill.Wait())
	}

	output, err := exec.CommandContext(ctx, filepath.Join(dir, "decode"), lines.Text(), "the quick", "brown", "狐").CombinedOutput()
	if want := `pulled ["the" "quick" "brown" "狐"] by `; err != nil || !strings.HasPrefix(string(output), want) {
		t.Errorf("decode printed %q and ended with %v, want %q and a route", output, err, want)
		cancel()
	}
	if want := `"decode" has pulled 4 blocks, which are free again`; !lines.Scan() || lines.Text() != want {
		t.Errorf("prefill printed %q, want %q", lines.Text(), want)
	}
	if err := prefill.Wait(); err != nil {
		t.Errorf("prefill: %v", err)
	}
}
