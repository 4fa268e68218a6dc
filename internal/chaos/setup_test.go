//go:build linux

package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/rdma"
)

const (
	seats       = 3
	peerTimeout = 2 * time.Second
	// longPause is a time without a core that may cost a session.
	longPause = 400 * time.Millisecond
	// patience is how long a call may take before it counts as hung. No fault lasts a tenth of it.
	patience = 40 * time.Second
)

// A setup is what the worlds differ in.
type setup struct {
	name string
	// routes are those that transfers must take, each at least once.
	routes []string
	// cables join the network namespace of seat 1 to that of the others. With none, all are in one.
	cables int
	tweak  func(*ferry.Config)
	// home is that of most regions in transfers.
	home Home
}

var setups = []setup{
	{name: "map", routes: []string{"shm/map"}},
	{name: "cma", routes: []string{"shm/cma"}},
	{name: "ring", routes: []string{"shm/ring"}},
	{name: "tcp", routes: []string{"tcp"}, cables: 1},
	{name: "rails", routes: []string{"tcp"}, cables: 2},
	{name: "mixed", routes: []string{"shm/map", "shm/cma", "shm/ring", "tcp"}, cables: 1},
	{name: "encrypted", routes: []string{"tcp"}, cables: 1, tweak: func(cfg *ferry.Config) { cfg.Encrypt = true }},
	{name: "checksums", routes: []string{"tcp"}, cables: 1, tweak: func(cfg *ferry.Config) { cfg.Checksums = true }},
	{name: "stores", routes: []string{"shm/map", "shm/cma", "shm/ring", "tcp"}, cables: 1, home: stored},
}

// rdmaDevices are two, for seat 1 and the others. If they are given, RDMA is the only world. It has no
// namespaces, since the devices would be missing there, and so no packets are dropped.
var rdmaDevices = strings.Fields(os.Getenv("FERRY_TEST_RDMA"))

func init() {
	if len(rdmaDevices) > 0 {
		setups = []setup{{name: "rdma", routes: []string{"rdma"}}}
	}
	if os.Getenv("FERRY_TEST_CUDA") != "" {
		setups = []setup{{name: "cuda", routes: []string{"cuda/ipc", "shm/map", "shm/cma", "shm/ring", "tcp"}, cables: 1, home: onGPU}}
	}
}

// networked says that sessions have TCP connections.
func (s setup) networked() bool { return s.cables > 0 || len(rdmaDevices) > 0 }

func setupNamed(name string) setup {
	return setups[slices.IndexFunc(setups, func(s setup) bool { return s.name == name })]
}

func seatName(seat int) string { return string(rune('A' + seat)) }

// config gives a restarted worker the name, port and secret of the one before.
func (s setup) config(seat int) ferry.Config {
	cfg := ferry.Config{Name: seatName(seat), Secret: "chaos", Transports: s.routes, PeerTimeout: peerTimeout}
	if s.cables > 0 {
		cfg.Listen = fmt.Sprintf(":%d", 7000+seat)
	}
	if len(rdmaDevices) > 0 {
		cfg.Drivers = []ferry.Driver{rdma.New(&rdma.Options{Devices: []string{rdmaDevices[seat%2%len(rdmaDevices)]}, GID: os.Getenv("FERRY_TEST_GID")})}
	}
	if s.home == onGPU {
		cfg.Drivers = []ferry.Driver{cuda.New(nil)}
	}
	if s.tweak != nil {
		s.tweak(&cfg)
	}
	return cfg
}
