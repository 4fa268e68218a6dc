//go:build linux

package e2e

import (
	"net"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

type reach struct {
	Route, Reason string
	Reachable     bool
}

type peerReport struct {
	Name   string
	Routes []reach
	Rails  []struct {
		Name string
		Up   bool
	}
	Costs []struct {
		Memory, Route string
		Blocks        int64
		BlockBytes    int64 `json:"block_bytes"`
		Seconds       float64
		Margin        float64 `json:"margin_seconds"`
		Chosen        bool
	}
}

// chosen lists the routes that transfers on one sort of memory would take.
func (p *peerReport) chosen(memory string) string {
	var routes []string
	for _, e := range p.Costs {
		if e.Chosen && e.Memory == memory {
			routes = append(routes, e.Route)
		}
	}
	slices.Sort(routes)
	return strings.Join(slices.Compact(routes), " ")
}

func TestInfoOnAPeerOfThisHost(t *testing.T) {
	agent := newAgent(t)
	ticket := agent.Ticket()
	command(t, "info", " \""+ticket[:40]+"\n "+ticket[40:]+"\"\r\n").shows(
		"memlock", "PEER "+agent.Name()+" ROUTE REACHES IT shm/map yes", "rdma no: the peer is on this host", "8,192 x 32 KiB alloc shm/map")

	busy, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer busy.Close()
	peer := command(t, "info", ticket).with("FERRY_LISTEN=" + busy.Addr().String()).report().Peer
	if peer.Name != agent.Name() || peer.chosen("alloc") != "shm/map" || strings.Contains(peer.chosen("register"), "shm/map") {
		t.Errorf("got %+v", peer)
	}
	if !slices.Contains(peer.Routes, reach{Route: "shm/map", Reachable: true}) {
		t.Errorf("got %+v", peer.Routes)
	}
	own, err := newAgent(t).Connect(t.Context(), ticket)
	testkit.Must(t, err)
	for _, e := range peer.Costs {
		memory := ferry.Memory{Shareable: e.Memory == "alloc", HugePages: e.Memory == "alloc", Prepared: true}
		costs, err := own.Costs(ferry.Query{Blocks: e.Blocks, BlockSize: e.BlockBytes, Local: memory, Remote: memory})
		testkit.Must(t, err)
		same := func(c ferry.Cost) bool {
			return c.Route == e.Route && c.Duration.Seconds() == e.Seconds && c.Margin.Seconds() == e.Margin
		}
		if e.Memory != "gpu" && !slices.ContainsFunc(costs, same) {
			t.Errorf("%+v is not among the library's %+v", e, costs)
		}
	}
}

func TestInfoSaysWhyARouteDoesNotReachAPeer(t *testing.T) {
	overTCP := command(t, "serve", "--transports", "tcp", t.TempDir()).ticket()
	command(t, "info", overTCP).shows("REACHES IT shm/map no: the peer's Transports leave it out", "8,192 x 32 KiB alloc tcp")

	peer := command(t, "info", newAgent(t).Ticket()).forbidding(unix.SYS_PROCESS_VM_READV).report().Peer
	cma := peer.Routes[slices.IndexFunc(peer.Routes, func(v reach) bool { return v.Route == "shm/cma" })]
	if cma.Reachable || !strings.Contains(cma.Reason, "seccomp") || peer.chosen("register") != "shm/ring" {
		t.Errorf("got %+v", peer)
	}
}

func TestInfoShowsAPeersNameAsText(t *testing.T) {
	agent, err := ferry.New(ferry.Config{Name: "a\x1b[2J\u202ez"})
	testkit.Must(t, err)
	defer agent.Close()
	command(t, "info", agent.Ticket()).shows(`PEER a\x1b[2J\u202ez`)
	command(t, "info", "--json", agent.Ticket()).shows(`"name": "a\u001b[2J\u202ez"`)
}

func TestInfoWithoutAPeerGivesOneLine(t *testing.T) {
	gone := newAgent(t)
	testkit.Must(t, gone.Close())
	command(t, "info", gone.Ticket()).fails("unreachable")
	command(t, "info", "nonsense").fails("ticket")
	command(t, "info", " ").fails("ticket")
	command(t, "info", gone.Ticket(), "more").fails("ferry info [TICKET]")
}
