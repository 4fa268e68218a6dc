//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

func TestAFileThatChangesWhileServed(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"truncated": func(path string) error { return os.Truncate(path, part+1) },
		"removed":   os.Remove,
		"rewritten with its size and time kept": func(path string) error {
			info, err := os.Stat(path)
			if err == nil {
				err = os.WriteFile(path, make([]byte, info.Size()), 0)
			}
			if err == nil {
				err = os.Chtimes(path, info.ModTime(), info.ModTime())
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, destination := tree(t, files{"large": noise(2 * part)}), t.TempDir()
			stalled := serveWithPause(t, source)
			reader := stalled.pullUntilPaused(destination)
			testkit.Must(t, change(source+"/large"))
			close(stalled.resume)
			reader.fails(`"large" changed while it was being served`)
			holdsOnly(t, destination)

			pull(t, stalled.ticket, destination).succeeds()
			sameTrees(t, source, destination)
		})
	}
}

func TestAFileSizeLimitKeepsTheOldFile(t *testing.T) {
	source, destination := tree(t, files{"large": noise(part)}), tree(t, files{"large": "old"})
	reader := pull(t, serve(t, source), destination)
	reader.Path, reader.Args = lookPath(t, "prlimit"), append([]string{"prlimit", "--fsize=1000000"}, reader.Args...)
	reader.fails(`"large"`, "file too large")
	hasContent(t, destination+"/large", "old")
}

func TestAFullDisk(t *testing.T) {
	source, destination := tree(t, files{"large": noise(3 * part)}), t.TempDir()
	if err := syscall.Mount("tmpfs", destination, "tmpfs", 0, "size=6m"); err != nil {
		testkit.Lacks(t, "the right to mount a tmpfs")
	}
	defer func() { testkit.Must(t, syscall.Unmount(destination, 0)) }()
	ticket := serve(t, source)
	pull(t, ticket, destination).fails(`"large"`, "no space left on device")
	holdsOnly(t, destination)

	testkit.Must(t, syscall.Mount("tmpfs", destination, "tmpfs", syscall.MS_REMOUNT, "size=16m"))
	pull(t, ticket, destination).succeeds("already there")
	sameTrees(t, source, destination)
}

func lookPath(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		testkit.Lacks(t, program)
	}
	return path
}
