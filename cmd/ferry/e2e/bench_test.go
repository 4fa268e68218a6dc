//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/internal/testkit"
)

// benchKV keeps the pools small. A later flag overrules these.
func benchKV(t *testing.T, args ...string) *process {
	return command(t, append([]string{"bench", "kv", "--pool", "4 MiB", "--rounds", "1"}, args...)...)
}

func benchResults(t *testing.T, args ...string) []kvbench.Result {
	return jsonResults[kvbench.Result](benchKV(t, args...))
}

func jsonResults[Result any](p *process) (results []Result) {
	p.t.Helper()
	p.Args = append(p.Args, "--json")
	p.succeeds()
	testkit.Must(p.t, json.Unmarshal(p.stdout.Bytes(), &results))
	return results
}

func TestBenchPrintsARowForEachShapeMemoryAndOp(t *testing.T) {
	p := benchKV(t)
	p.succeeds("Every byte was checked")
	table := strings.Join(strings.Fields(p.stdout.String()), " ")
	mentions(t, table, "ROUTE GB/s BLOCKED")
	for _, shape := range []string{"8b 128 x 32 KiB 128", "70b-tp8 960 x 4 KiB 960", "70b-reshard 8,160 x 256 B 8,160"} {
		mentions(t, table, shape+" read alloc shm/map", shape+" write alloc shm/map",
			shape+" read register shm/", shape+" write register shm/")
	}
}

func TestBenchTakesTheRouteAskedFor(t *testing.T) {
	for _, route := range []string{"shm/cma", "shm/ring", "tcp"} {
		results := benchResults(t, "--transports", route, "--shapes", "70B-Reshard", "--ops", "READ, write", "--memory", "Heap")
		if len(results) != 2 || results[0].Op != "read" || results[1].Op != "write" {
			t.Fatalf("want a read and a write, got %+v", results)
		}
		for _, r := range results {
			if r.Route != route || r.GBPerS <= 0 || r.BlockedMs <= 0 {
				t.Errorf("asked for %s, got %+v", route, r)
			}
		}
	}
}

func TestBenchFullLists(t *testing.T) {
	results := benchResults(t, "--full-lists", "--shapes", "70b-tp8,70b-reshard", "--memory", "alloc", "--ops", "write")
	if len(results) != 2 || results[0].ListBlocks != 13_600_000 || results[1].ListBlocks != 151_040_000 {
		t.Errorf("got %+v", results)
	}
}

func TestBenchServesOneClientAfterAnother(t *testing.T) {
	server := command(t, "bench", "kv", "--serve", "--pool", "4m", "--transports", "tcp")
	ticket := server.ticket()
	benchKV(t, ticket, "--pool", "8m").fails("the far side", "4.0 MiB")

	// This client dies with its pool open.
	killed := benchKV(t, ticket, "--shapes", "8b", "--rounds", "1000000").start()
	eventually(t, "the server's pool", func() bool { return holdsPool(server.Process.Pid) })
	testkit.Must(t, killed.Process.Kill())
	eventually(t, "the server to free the pool", func() bool { return !holdsPool(server.Process.Pid) })

	if results := benchResults(t, " "+ticket+"\n", "--shapes", "8b"); len(results) != 4 || results[0].Route != "tcp" {
		t.Errorf("got %+v", results)
	}
	testkit.Must(t, server.Process.Signal(os.Interrupt))
	server.succeeds()
}

// holdsPool knows a pool from Alloc by its memfds, of which each shape has at least 64.
func holdsPool(pid int) bool { return memfds(pid) >= 64 }

func memfds(pid int) int {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // none once it has ended
	return strings.Count(string(maps), "memfd:")
}

// endlessBench returns once the second process has its pool.
func endlessBench(t *testing.T, secret string) (parent *process, child int) {
	parent = benchKV(t, "--shapes", "8b", "--rounds", "1000000").with("FERRY_SECRET=" + secret).start()
	return parent, awaitChild(t, parent, holdsPool)
}

func awaitChild(t *testing.T, parent *process, ready func(pid int) bool) (child int) {
	eventually(t, "the second process", func() bool {
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, stat := range stats {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(stat)))
			if _, parentPid := processState(pid); parentPid == parent.Process.Pid && ready(pid) {
				child = pid
			}
		}
		return child != 0
	})
	return child
}

// processState gives an empty state for a process that is gone.
func processState(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, _ = fmt.Sscan(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), &state, &parent)
	return state, parent
}

func TestBenchChildShowsNoSecretAndDiesWithItsParent(t *testing.T) {
	parent, child := endlessBench(t, "open-sesame")
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child))
	testkit.Must(t, err)
	if want := binary + "\x00bench\x00second-process\x00kv\x00"; string(arguments) != want {
		t.Errorf("the second process was run as %q, want %q", arguments, want)
	}
	testkit.Must(t, parent.Process.Kill())
	eventually(t, "the second process to end", func() bool {
		state, _ := processState(child)
		return state == "" || state == "Z"
	})
}

func TestBenchSaysWhyItStopped(t *testing.T) {
	parent, child := endlessBench(t, "")
	testkit.Must(t, syscall.Kill(child, syscall.SIGKILL))
	parent.fails("the second process", "killed")

	parent, _ = endlessBench(t, "")
	testkit.Must(t, parent.Process.Signal(os.Interrupt))
	parent.fails("interrupted")
}

func TestBenchMistakesGiveOneLine(t *testing.T) {
	benchKV(t, "--pool", "32k").fails("32 KiB is too small", "2.0 MiB")
	benchKV(t, "--pool", "1 PiB").fails("too large")
	benchKV(t, "--pool", "lots").fails("--pool", "not a size")
	benchKV(t, "--shapes", "7b\x1b[2J").fails("--shapes", "8b, 70b-tp8")
	benchKV(t, "--ops", "").fails("--ops", "read, write")
	benchKV(t, "--rounds", "0").fails("--rounds")
	benchKV(t, "--transports", "pigeon").fails("pigeon")
	benchKV(t, "--serve").fails("--rounds", "not for --serve")
	benchKV(t, "nonsense").fails("ticket")
	benchKV(t, serve(t, t.TempDir())).fails("does not serve")
	command(t, "bench", "kw").fails("kw")
}
