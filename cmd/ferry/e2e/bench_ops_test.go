//go:build linux

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/opsbench"
	"github.com/ferry/ferry/internal/testkit"
)

// benchOps keeps the measurements short. A later flag overrules that.
func benchOps(t *testing.T, args ...string) *process {
	return command(t, append([]string{"bench", "ops", "--time", "5 MS"}, args...)...)
}

func opsResults(t *testing.T, args ...string) []opsbench.Result {
	return jsonResults[opsbench.Result](benchOps(t, args...))
}

func TestBenchOpsPrintsARowForEachTestAndSize(t *testing.T) {
	p := benchOps(t)
	p.succeeds("were checked")
	table := strings.Join(strings.Fields(p.stdout.String()), " ")
	mentions(t, table, "ROUTE MEDIAN µs 99% µs MEAN µs PER SECOND GB/s", "half a ping-pong", "atomic 8 B alloc shm/map")
	for _, test := range []string{"tag", "active"} {
		mentions(t, table, test+" 8 B alloc shm/ring", test+" 64 KiB alloc shm/ring", test+" 1 MiB alloc shm/map")
	}
	for _, test := range []string{"write", "read"} {
		mentions(t, table, test+" 8 B alloc shm/map", test+" 1 MiB alloc shm/map")
	}
}

func TestBenchOpsTakesTheRouteAskedFor(t *testing.T) {
	for route, smallRoute := range map[string]string{"shm/cma": "shm/ring", "shm/ring": "shm/ring", "tcp": "tcp"} {
		results := opsResults(t, "--transports", route, "--sizes", "9 100 KiB", "--memory", "Heap", "--depth", "3")
		if len(results) != 9 {
			t.Fatalf("want two sizes of four tests and an atomic, got %+v", results)
		}
		for _, r := range results {
			want := route
			if r.Size < 100<<10 && r.Test != opsbench.Write && r.Test != opsbench.Read {
				want = smallRoute
			}
			if r.Latency.Route != want || r.Throughput.Route != want || r.Latency.Mean <= 0 || r.Throughput.PerSecond <= 0 {
				t.Errorf("asked for %s, got %+v", route, r)
			}
		}
	}
}

func TestBenchOpsServesOneClientAfterAnother(t *testing.T) {
	server := command(t, "bench", "ops", "--serve", "--transports", "tcp")
	ticket := server.ticket()
	for _, test := range []string{"tag", "active"} {
		// This client dies in the middle of its case.
		killed := benchOps(t, ticket, "--ops", test, "--sizes", "1m", "--time", "1h").start()
		eventually(t, "the server's buffers", func() bool { return memfds(server.Process.Pid) >= 2 })
		testkit.Must(t, killed.Process.Kill())
		eventually(t, "the server to free them", func() bool { return memfds(server.Process.Pid) < 2 })
	}
	if results := opsResults(t, ticket, "--ops", "Active, atomic", "--sizes", "8"); len(results) != 2 || results[0].Latency.Route != "tcp" {
		t.Errorf("got %+v", results)
	}
	benchKV(t, ticket).fails("does not serve")
	testkit.Must(t, server.Process.Signal(os.Interrupt))
	server.succeeds()
}

func TestBenchOpsSaysWhyItStopped(t *testing.T) {
	endless := func() (*process, int) {
		parent := benchOps(t, "--transports", "tcp", "--time", "1h").start()
		return parent, awaitChild(t, parent, func(pid int) bool { return memfds(pid) >= 2 })
	}
	parent, child := endless()
	testkit.Must(t, syscall.Kill(child, syscall.SIGKILL))
	parent.fails("the second process", "killed")

	parent, _ = endless()
	testkit.Must(t, parent.Process.Signal(os.Interrupt))
	parent.fails("interrupted")
}

func TestBenchOpsMistakesGiveOneLine(t *testing.T) {
	benchOps(t, "--ops", "pigeon").fails("--ops", "tag, active, write, read, atomic")
	benchOps(t, "--sizes", "8,lots").fails("--sizes", `"lots" is not a size`)
	benchOps(t, "--sizes", "").fails("--sizes", "at least one")
	benchOps(t, "--sizes", "4").fails("4 B", "from 8 B")
	benchOps(t, "--sizes", "2g").fails("2 GiB", "to 1 GiB")
	benchOps(t, "--memory", "gpu").fails("--memory", "alloc, heap")
	benchOps(t, "--time", "5").fails("--time", "250ms")
	benchOps(t, "--time", "-1s").fails("a time of -1s")
	benchOps(t, "--depth", "0").fails("a depth of 0")
	benchOps(t, "--serve").fails("--time", "not for --serve")
	benchOps(t, "nonsense").fails("ticket")
	benchOps(t, serve(t, t.TempDir())).fails("does not serve")
}
