//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/storagebench"
	"github.com/ferry/ferry/internal/testkit"
)

func benchStorage(t *testing.T, place string, args ...string) *process {
	return command(t, append([]string{"bench", "storage", place, "--size", "4 MiB", "--rounds", "1"}, args...)...)
}

func TestBenchStorageMeasuresFilesAndRemovesThem(t *testing.T) {
	dir := tree(t, files{"mine": "kept"})
	p := benchStorage(t, dir)
	p.succeeds("The bytes were checked")
	mentions(t, strings.Join(strings.Fields(p.stdout.String()), " "), "write 1 4 MiB 1 MiB 4 MiB", "read 1 4 MiB 1 MiB 4 MiB", "page cache")

	results := jsonResults[storagebench.Result](benchStorage(t, dir, "--direct", "--durable", "--scattered", "--count", "3", "--block-sizes", "1000, 32k", "--ops", "Read"))
	if len(results) != 2 || results[1].Moved != 3<<20 || !results[1].Direct || results[1].GBPerS <= 0 {
		t.Errorf("got %+v", results)
	}

	endless := benchStorage(t, dir, "--rounds", "1000000000").start()
	eventually(t, "its folder", func() bool {
		children, err := os.ReadDir(dir)
		return err == nil && len(children) > 1
	})
	testkit.Must(t, endless.Process.Signal(os.Interrupt))
	endless.fails("interrupted")
	holdsOnly(t, dir, "mine")
}

func benchLeavesNoObject(t *testing.T, s site) {
	results := jsonResults[storagebench.Result](benchStorage(t, shelf+"bench", "--count", "5").with(s.Env()...))
	if len(results) != 2 || results[0].Moved != 20<<20 {
		t.Errorf("got %+v", results)
	}
	benchStorage(t, shelf+"bench", "--direct").with(s.Env()...).fails("for files, not for objects")
	benchStorage(t, shelf+"bench", "--scattered").with(s.Env()...).fails("written whole")
	benchStorage(t, "s3://absent").with(s.Env()...).fails("s3://absent/", "nothing was written")
	for _, key := range s.keys("bench/") {
		if !strings.HasSuffix(key, "/") { // SeaweedFS keeps folders for a while
			t.Errorf("%q is left", key)
		}
	}
}

func TestBenchStorageMistakesGiveOneLine(t *testing.T) {
	dir := t.TempDir()
	command(t, "bench", "storage").fails("name one folder")
	benchStorage(t, dir+"/absent").fails("absent", "neither a folder")
	benchStorage(t, dir, "--size", "lots").fails("--size", `"lots" is not a size`)
	benchStorage(t, dir, "--size", "1000g").fails("must fit in memory")
	benchStorage(t, dir, "--ops", "erase").fails("--ops", "write, read")
	benchStorage(t, dir, "--depth", "257").fails("a depth of 257")
	benchStorage(t, dir, "--count", "0").fails("a count of 0")
	benchStorage(t, dir, "--no-io-uring").fails("needs --direct")
	benchStorage(t, dir, "--rounds", "0").fails("--rounds")
	holdsOnly(t, dir)
}
