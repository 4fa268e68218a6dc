package ferry_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func TestNewRefusesABadConfig(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for _, c := range []struct {
		name  string
		cfg   ferry.Config
		kind  error
		names string
	}{
		{"long name", ferry.Config{Name: strings.Repeat("n", 256)}, ferry.ErrLimit, "255"},
		{"unknown transport", ferry.Config{Transports: []string{"tcp", "pigeon"}}, ferry.ErrInvalid, "pigeon"},
		{"unknown route", ferry.Config{Transports: []string{"shm/pigeon"}}, ferry.ErrInvalid, "shm/pigeon"},
		{"negative timeout", ferry.Config{PeerTimeout: -time.Second}, ferry.ErrInvalid, "PeerTimeout"},
		{"negative threads", ferry.Config{CopyThreads: -1}, ferry.ErrInvalid, "CopyThreads"},
		{"too many threads", ferry.Config{CopyThreads: 1 << 30}, ferry.ErrLimit, "CopyThreads"},
		{"no driver", ferry.Config{Transports: []string{"rdma"}}, ferry.ErrInvalid, "rdma"},
		{"no port", ferry.Config{Listen: "127.0.0.1"}, ferry.ErrInvalid, "127.0.0.1"},
		{"port out of range", ferry.Config{Listen: "127.0.0.1:65536"}, ferry.ErrInvalid, "65536"},
		{"port in use", ferry.Config{Listen: taken.Addr().String()}, ferry.ErrBusy, taken.Addr().String()},
	} {
		t.Run(c.name, func(t *testing.T) {
			testkit.CheckLeaks(t)
			_, err := ferry.New(c.cfg)
			wantNaming(t, err, c.kind, c.names)
		})
	}
}

// routeBetween reads registered memory from an agent, and returns the route.
func routeBetween(t *testing.T, reader, owner *ferry.Agent) string {
	t.Helper()
	keep := keeper(t)
	source, destination := keep(owner.Register([]byte("cargo"), nil)), keep(reader.Register(make([]byte, 5), nil))
	peer, err := reader.Connect(t.Context(), owner.Ticket())
	must(t, err)
	transfer, err := peer.NewTransfer(ferry.Request{
		Op: ferry.Read, Local: newList(t, destination.Key().Span()).All(), Remote: newList(t, source.Key().Span()).All(),
	})
	must(t, err)
	must(t, transfer.Post(t.Context()))
	must(t, transfer.Wait())
	if got := string(destination.Bytes()); got != "cargo" {
		t.Fatalf("read %q", got)
	}
	return transfer.Stats().Route
}

func TestTransportsIgnoreCaseAndSpaces(t *testing.T) {
	for _, transports := range [][]string{{"TCP", " shm"}, {"TCP, shm"}, {"tcp", "tcp"}, {"rdma", "Tcp "}} {
		t.Run(strings.Join(transports, ";"), func(t *testing.T) {
			agent := newAgent(t, ferry.Config{Transports: transports})
			if route := routeBetween(t, agent, anotherAgent(t, ferry.Config{Transports: []string{"tcp"}})); route != "tcp" {
				t.Errorf("took %s", route)
			}
		})
	}
}

func TestSelfIsAllowedWhateverTheTransports(t *testing.T) {
	agent := newAgent(t, ferry.Config{Transports: []string{"tcp"}, CopyThreads: 1})
	if route := routeBetween(t, agent, agent); route != "self" {
		t.Errorf("an agent reaches its own ticket by %s", route)
	}
}

func TestAgentsHaveNames(t *testing.T) {
	first, second := newAgent(t, ferry.Config{}), anotherAgent(t, ferry.Config{})
	if first.Name() == "" || first.Name() == second.Name() {
		t.Errorf("the generated names are %q and %q", first.Name(), second.Name())
	}

	longest := strings.Repeat("é \n", 63) + "end"
	named := anotherAgent(t, ferry.Config{Name: longest})
	peer, err := first.Connect(t.Context(), named.Ticket())
	must(t, err)
	if named.Name() != longest || named.Self().Name() != longest || peer.Name() != longest {
		t.Errorf("got %q, %q and %q", named.Name(), named.Self().Name(), peer.Name())
	}
	if _, ok := first.Peer(second.Name()); ok {
		t.Error("an agent that never connected is a peer")
	}
}
