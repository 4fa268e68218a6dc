package topo

import (
	"math"
	"path/filepath"
	"sync"

	"github.com/ferry/ferry/internal/sys"
)

// Machine finds places in a host's sysfs, which it reads only when asked. What it can't read is unknown.
type Machine struct {
	root  string
	nodes func() []node

	mu sync.Mutex
	// roots and switches are numbered as they are first seen.
	roots, switches map[bridge]uint16
}

// bridge has a node since a virtual machine may show the devices of several under one root.
type bridge struct {
	name string
	node uint16
}

// NewMachine takes the folder where sysfs is mounted, usually /sys.
func NewMachine(sysfsRoot string) *Machine {
	m := &Machine{root: sysfsRoot, roots: map[bridge]uint16{}, switches: map[bridge]uint16{}}
	m.nodes = sync.OnceValue(m.readNodes)
	return m
}

func (m *Machine) number(seen map[bridge]uint16, b bridge) uint16 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen[b] == 0 && len(seen) < math.MaxUint16 {
		seen[b] = uint16(len(seen) + 1)
	}
	return seen[b]
}

func (m *Machine) path(parts ...string) string {
	return filepath.Join(m.root, filepath.Join(parts...))
}

func (m *Machine) read(parts ...string) string { return sys.Attribute(m.path(parts...)) }
