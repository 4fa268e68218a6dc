//go:build linux

package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/rdma"
)

// A node is an agent with all that commands have made on it, in the process where it lives.
type node struct {
	agent *ferry.Agent
	// peer is the one that commands use.
	peer     *ferry.Peer
	transfer *ferry.Transfer
	backings []*backing
	sends    []*outgoing
	receives []*incoming
	stream   *ferry.Stream
	adder    adder
	// work holds what commands have left running.
	work errgroup.Group
	// atStart is nil in the parent, where the test checks for leaks.
	atStart testkit.Holdings
	noted   testkit.Holdings
}

// A party is a test's handle on a node. It has either the node or the child that holds it.
type party struct {
	t *testing.T
	*node
	child *child
	identity
	areas map[ferry.Key]*area
}

type identity struct{ Name, Ticket string }

// here starts an agent in this process.
func here(t *testing.T, cfg ferry.Config) *party {
	t.Helper()
	p := &party{t: t, node: &node{}}
	t.Cleanup(func() { finish.on(p, nothing{}) })
	return p.start(cfg)
}

// spawn starts a child that has no agent yet.
func spawn(t *testing.T, env ...string) *party {
	t.Helper()
	p := &party{t: t, child: startChild(t, env)}
	t.Cleanup(func() { must(t, p.child.reap()) })
	t.Cleanup(func() {
		if !p.child.killed {
			p.resume()
			finish.on(p, nothing{})
		}
	})
	return p
}

func (p *party) start(cfg ferry.Config) *party {
	p.t.Helper()
	p.identity, p.areas = newAgent.on(p, settings{cfg}), map[ferry.Key]*area{}
	return p
}

// dial connects a party in this process.
func (p *party) dial(ticketOrHostPort string) *ferry.Peer {
	p.t.Helper()
	connect.on(p, ticketOrHostPort)
	return p.peer
}

// address returns the host:port on which a child's agent accepts.
func (p *party) address() string {
	p.t.Helper()
	ports := listeningPorts.on(p, nothing{})
	if len(ports) != 1 {
		p.t.Fatalf("the agent listens on ports %v, want one", ports)
	}
	return fmt.Sprintf("127.0.0.1:%d", ports[0])
}

func patiently(do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return do(ctx)
}

// settings cross to a child as JSON, since gob refuses a logger's type. Only a party here can have one.
type settings struct{ ferry.Config }

func (s settings) GobEncode() ([]byte, error) {
	return json.Marshal(s.Config) //nolint:staticcheck // TLS holds functions, and is nil for a child
}

func (s *settings) GobDecode(b []byte) error { return json.Unmarshal(b, &s.Config) }

// moreDevicesVariable is like FERRY_TEST_RDMA, for the tests that want a second rail.
const moreDevicesVariable = "FERRY_TEST_MORE_RDMA"

var sealed = os.Getenv("FERRY_TEST_SEALED") != ""

var newAgent = define(func(n *node, s settings) (id identity, err error) {
	cfg := s.Config
	if sealed {
		cfg.Encrypt, cfg.Checksums = true, true
	}
	if networkRoute == rdmaRoute {
		var devices []string
		for _, ofBoth := range [][]string{rdmaDevices, strings.Fields(os.Getenv(moreDevicesVariable))} {
			if n.atStart != nil {
				ofBoth = ofBoth[max(len(ofBoth)-1, 0):]
			}
			devices = append(devices, ofBoth[:min(len(ofBoth), 1)]...)
		}
		cfg.Drivers = []ferry.Driver{rdma.New(&rdma.Options{Devices: devices, GID: os.Getenv("FERRY_TEST_GID")})}
	}
	if withGPUs {
		cfg.Drivers = append(cfg.Drivers, cuda.New(nil))
	}
	if n.agent, err = ferry.New(cfg); err != nil {
		return id, err
	}
	return identity{n.agent.Name(), n.agent.Ticket()}, nil
})

var closeAgent = action(func(n *node, _ nothing) error { return n.agent.Close() })

var finish = action(func(n *node, _ nothing) (err error) {
	if n.agent != nil {
		err = n.agent.Close()
	}
	for _, b := range n.backings {
		if b != nil {
			err = errors.Join(err, b.free())
		}
	}
	if n.atStart != nil {
		err = errors.Join(err, n.atStart.Settle())
	}
	return err
})

var connect = action(func(n *node, ticketOrHostPort string) error {
	return patiently(func(ctx context.Context) (err error) {
		n.peer, err = n.agent.Connect(ctx, ticketOrHostPort)
		return err
	})
})

var adoptSelf = action(func(n *node, _ nothing) error {
	n.peer = n.agent.Self()
	return nil
})

// adoptPeer makes commands use a peer that has dialled this agent.
var adoptPeer = action(func(n *node, name string) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if peer, ok := n.agent.Peer(name); ok {
			n.peer = peer
			return nil
		}
	}
	return fmt.Errorf("no peer %q has appeared", name)
})

var knowsPeer = define(func(n *node, name string) (bool, error) {
	_, ok := n.agent.Peer(name)
	return ok, nil
})

// awaitLoss returns why the session ended.
var awaitLoss = action(func(n *node, _ nothing) error {
	select {
	case <-n.peer.Done():
		return n.peer.Err()
	case <-time.After(patience):
		return errors.New("the session lives on")
	}
})

var listeningPorts = define(func(*node, nothing) (ports []int, _ error) {
	for fd := range 1024 {
		if listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listening == 0 {
			continue
		}
		switch address, _ := unix.Getsockname(fd); address := address.(type) {
		case *unix.SockaddrInet4:
			ports = append(ports, address.Port)
		case *unix.SockaddrInet6:
			ports = append(ports, address.Port)
		}
	}
	return ports, nil
})
