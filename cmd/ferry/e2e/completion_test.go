//go:build linux

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

// pressTab is for zsh, whose zpty gives the shell $1 a terminal. It types the setup $2, then each further
// argument and a tab, and prints the last word of the line as it then stands.
const pressTab = `
zmodload zsh/zpty
zpty shell $1
zpty -w shell "$2; last() { echo \"<<\${@: -1}>>\"; }; PS1=\$((6*7))'> '"
for typed in ${@[3,-1]}; do
	zpty -r shell seen '*42> ' || exit 1
	zpty -w shell $typed$'\t\C-alast '
	zpty -r shell seen '*<<*>>' || exit 1
	print -r -- ${${seen##*<<}%%>>*}
done`

// askFish prints the candidates for each argument on a line.
const askFish = `
ferry completion fish | source
for typed in $argv
	echo (complete --do-complete $typed | string replace --regex '\t.*' '')
end`

func TestShellsComplete(t *testing.T) {
	cases := []struct{ typed, want string }{
		{"ferry ver", "version"},
		{"ferry bench st", "storage"},
		{"ferry pull --peer-t", "--peer-timeout"},
		{"ferry info --transports shm,t", "shm,tcp"},
		{"ferry serve --log de", "debug"},
		{"ferry bench kv --shapes 70b-t", "70b-tp8"},
		{"ferry bench ops --ops tag,at", "tag,atomic"},
		{"ferry serve mod", "model"},
		{"ferry pull --secret-file sec", "secret"},
	}
	for shell, words := range map[string][]string{
		"bash": {"zsh", "-fc", pressTab, "zsh", "bash --norc -i", "source " + bashCompletion + "; source <(ferry completion bash)"},
		"zsh":  {"zsh", "-fc", pressTab, "zsh", "zsh -fi", "bindkey -e; autoload compinit; compinit -uD; source <(ferry completion zsh)"},
		"fish": {"fish", "--no-config", "-c", askFish},
	} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(words[0]); err != nil {
				testkit.Lacks(t, words[0])
			}
			if _, err := os.Stat(bashCompletion); err != nil && shell == "bash" {
				testkit.Lacks(t, "bash-completion")
			}
			for _, c := range cases {
				words = append(words, c.typed)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			session := exec.CommandContext(ctx, words[0], words[1:]...)
			session.Dir = tree(t, files{"model/weights": "", "secret": ""})
			session.Env = []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TERM=vt100"}
			output, err := session.CombinedOutput()
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			if err != nil || len(lines) != len(cases) {
				t.Fatalf("%v\n%s", err, output)
			}
			for i, c := range cases {
				if got := strings.TrimSuffix(lines[i], "/"); got != c.want {
					t.Errorf("%q was completed to %q, want %q", c.typed, got, c.want)
				}
			}
		})
	}
}

func TestCompletionNeedsAKnownShell(t *testing.T) {
	command(t, "completion").fails("bash, zsh or fish")
	command(t, "completion", "tcsh").fails("bash, zsh or fish")
}
