package info

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/topo"
	"github.com/ferry/ferry/internal/transport/rc"
)

// A Node is a NUMA node.
type Node struct {
	Number int    `json:"number"`
	Cores  string `json:"cores"`
	Bytes  Amount `json:"bytes"`
}

func (n Node) name() string { return fmt.Sprint("node ", n.Number) }

// Located is where a device lies. Node is nil if that is unknown.
type Located struct {
	Node  *int `json:"node"`
	place topo.Place
}

func at(place topo.Place) Located {
	if place.Node == 0 {
		return Located{place: place}
	}
	return Located{Node: new(int(place.Node) - 1), place: place}
}

// A GPU is one of NVIDIA's. Number is CUDA's in this process, or nil if CUDA doesn't show it.
type GPU struct {
	Number *int   `json:"number"`
	BusID  string `json:"bus_id"`
	Model  string `json:"model,omitempty"`
	Located
	Use
	dmaBuf bool
}

func (g GPU) name() string {
	if g.Number == nil {
		return "GPU " + g.BusID
	}
	return fmt.Sprint("GPU ", *g.Number)
}

// A Port is an RDMA device's, named like mlx5_0:1.
type Port struct {
	Name      string   `json:"name"`
	Link      string   `json:"link,omitempty"`
	Megabits  int      `json:"megabits,omitempty"`
	Addresses []string `json:"addresses"`
	Located
	Use
	leftOut bool
}

// An Interface is a network interface that has an address or hardware.
type Interface struct {
	Link
	Megabits int `json:"megabits,omitempty"`
	Located
}

func (s *survey) listNodes() {
	for _, number := range s.machine.Nodes() {
		node := Node{Number: int(number) - 1}
		folder := filepath.Join(s.Sysfs, "devices/system/node", fmt.Sprint("node", node.Number))
		node.Cores = sys.Attribute(folder, "cpulist")
		node.Bytes = amountOf(after(fmt.Sprintf("Node %d MemTotal:", node.Number), sys.Attribute(folder, "meminfo"))).times(1 << 10)
		s.Nodes = append(s.Nodes, node)
	}
}

// listGPUs gives those that CUDA shows, and then the others on PCI.
func (s *survey) listGPUs() {
	add := func(g GPU) {
		if slices.ContainsFunc(s.GPUs, func(known GPU) bool { return known.BusID == g.BusID && g.Number == nil }) {
			return
		}
		first, _, _ := strings.Cut(sys.Attribute(s.Procfs, "driver/nvidia/gpus", g.BusID, "information"), "\n")
		g.Model, g.Located = strings.TrimSpace(strings.TrimPrefix(first, "Model:")), at(s.machine.OfPCI(g.BusID))
		s.GPUs = append(s.GPUs, g)
	}
	for number, listed := range s.CUDA {
		add(GPU{Number: &number, BusID: strings.ToLower(listed.BusID), Use: unless(""), dmaBuf: listed.DMABuf})
	}
	const nvidia, displayControllers = "0x10de", "0x03"
	pci := filepath.Join(s.Sysfs, "bus/pci/devices")
	for _, id := range names(pci) {
		if sys.Attribute(pci, id, "vendor") == nvidia && strings.HasPrefix(sys.Attribute(pci, id, "class"), displayControllers) {
			add(GPU{BusID: id, Use: unless(cmp.Or(s.WhyNoCUDA, "CUDA_VISIBLE_DEVICES or the container hides it"))})
		}
	}
}

// listPorts gives those that sysfs or libibverbs knows.
func (s *survey) listPorts() {
	class := filepath.Join(s.Sysfs, "class/infiniband")
	unlisted := "is not listed by libibverbs"
	if s.RDMA.WhyNoLibrary != "" {
		unlisted = "needs libibverbs"
	}
	ports := slices.Clone(s.RDMA.Ports)
	for _, device := range names(class) {
		if !slices.ContainsFunc(ports, func(p rc.InspectedPort) bool { return p.Device == device }) {
			ports = append(ports, rc.InspectedPort{Device: device, WhyNot: unlisted})
		}
	}
	for _, p := range ports {
		numbers := []string{strconv.Itoa(int(p.Number))}
		if p.Number == 0 {
			if numbers = names(class, p.Device, "ports"); numbers == nil {
				numbers = []string{"1"}
			}
		}
		for _, number := range numbers {
			folder := filepath.Join(class, p.Device, "ports", number)
			gigabits, _ := strconv.ParseFloat(word(sys.Attribute(folder, "rate"), 0), 64)
			port := Port{
				Name: p.Device + ":" + number, Link: sys.Attribute(folder, "link_layer"), Megabits: int(gigabits * 1000),
				Located: at(s.machine.OfRDMA(p.Device)), Use: unless(p.WhyNot), leftOut: p.LeftOut,
			}
			for _, address := range p.Addresses {
				port.Addresses = append(port.Addresses, strings.Trim(strings.TrimPrefix(address, port.Name), " ()"))
			}
			s.RDMAPorts = append(s.RDMAPorts, port)
		}
	}
	slices.SortStableFunc(s.RDMAPorts, func(a, b Port) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
}

// listInterfaces leaves out the ports of bridges, of which a host of containers has hundreds.
func (s *survey) listInterfaces() {
	for _, link := range s.Links {
		if place := s.machine.OfInterface(link.Name); len(link.Addresses) > 0 || place.Root != 0 {
			s.Interfaces = append(s.Interfaces, Interface{link, s.machine.Megabits(link.Name), at(place)})
		}
	}
}
