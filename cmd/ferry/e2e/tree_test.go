//go:build linux

package e2e

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/folder/protocol"
	"github.com/ferry/ferry/internal/testkit"
)

const (
	partial = ".ferry-partial"
	part    = protocol.SlotSize
)

// files maps paths to contents. A path that ends in a slash is a folder.
type files map[string]string

func tree(t *testing.T, contents files) string {
	dir := t.TempDir()
	put(t, dir, contents)
	return dir
}

func put(t *testing.T, dir string, contents files) {
	t.Helper()
	for name, content := range contents {
		path := dir + "/" + name
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if !strings.HasSuffix(name, "/") {
			testkit.Must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 22)}).Read(data)
	return string(data)
}

// describe gives the mode and content of everything below dir, through links.
func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	var visit func(path string)
	visit = func(path string) {
		children, err := os.ReadDir(dir + path)
		testkit.Must(t, err)
		for _, child := range children {
			path := path + "/" + child.Name()
			info, err := os.Stat(dir + path)
			testkit.Must(t, err)
			found[path] = info.Mode().String()
			if info.IsDir() {
				visit(path)
				continue
			}
			content, err := os.ReadFile(dir + path)
			testkit.Must(t, err)
			found[path] += fmt.Sprintf(" %d bytes %08x", len(content), crc32.ChecksumIEEE(content))
		}
	}
	visit("")
	return found
}

func sameTrees(t *testing.T, wantDir, gotDir string) {
	t.Helper()
	want, got := describe(t, wantDir), describe(t, gotDir)
	all := maps.Clone(want)
	maps.Copy(all, got)
	for path := range all {
		if got[path] != want[path] {
			t.Fatalf("%q is %q, want %q", path, got[path], want[path])
		}
	}
}

// holdsOnly checks the names at the top of dir, leaving aside an unfinished pull.
func holdsOnly(t *testing.T, dir string, names ...string) {
	t.Helper()
	children, err := os.ReadDir(dir)
	testkit.Must(t, err)
	var got []string
	for _, child := range children {
		if child.Name() != partial {
			got = append(got, child.Name())
		}
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", names) {
		t.Errorf("%s holds %q, want %q", dir, got, names)
	}
}

func hasContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %.40q, %v, want %.40q", path, got, err, want)
	}
}

// sharedDir is a folder that an unprivileged process can use, and leave read-only folders in.
func sharedDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "ferry-e2e")
	testkit.Must(t, err)
	testkit.Must(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() {
		testkit.Must(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
		testkit.Must(t, os.RemoveAll(dir))
	})
	return dir
}
