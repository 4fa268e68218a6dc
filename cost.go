package ferry

import (
	"cmp"
	"math"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/topo"
	"github.com/ferry/ferry/internal/wire"
)

// MemoryKind says what holds one side's bytes.
type MemoryKind uint8

// The kinds.
const (
	// HostMemory is from [Agent.Alloc] or [Agent.Register].
	HostMemory MemoryKind = iota
	// GPUMemory is from [Agent.AllocGPU] or [Agent.RegisterGPU].
	GPUMemory
	// FileMemory is a region of package storage/file.
	FileMemory
	// ObjectMemory is a region of package storage/object.
	ObjectMemory
)

// Distance is what lies between memory and the NIC, GPU or core that moves it.
type Distance uint8

// The distances, from near to far. The zero value is unknown, and priced as SameNode.
const (
	// SameSwitch is below one PCIe switch.
	SameSwitch = Distance(topo.SameSwitch)
	// SameRoot is below one PCIe root complex.
	SameRoot = Distance(topo.SameRoot)
	// SameNode is on one NUMA node.
	SameNode = Distance(topo.SameNode)
	// AcrossNodes is on different NUMA nodes.
	AcrossNodes = Distance(topo.AcrossNodes)
)

// Memory describes one side of a [Query]. The zero value is a plain buffer from [Agent.Register], at its first use.
type Memory struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Kind is [HostMemory] by default.
	Kind MemoryKind
	// Shareable is host memory from [Agent.Alloc], which peers on the host can map.
	Shareable bool
	// Prepared says that the NIC or GPU knows the memory already, from an earlier transfer or [Peer.Prepare].
	Prepared bool
	// Pinned is host memory that is locked for a GPU.
	Pinned bool
	// HugePages is host memory in huge pages, as that from [Agent.Alloc] usually is.
	HugePages bool
	// Distance is how far the memory lies from what moves it.
	Distance Distance
}

// A Query describes a transfer that need not exist. The zero value is a READ of 1 MiB between plain buffers.
type Query struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Op is [Read] by default.
	Op Op
	// Blocks is 1 by default, and BlockSize 1 MiB. Blocks that are neighbours on both sides count as one.
	Blocks, BlockSize int64
	// Local and Remote describe the two sides.
	Local, Remote Memory
}

// A Cost is what a [Query] should take on one route, on an otherwise idle machine.
type Cost struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Route is named as in [Stats].
	Route string
	// Reason, unless it is empty, says why the route can't carry the query. The figures are then zero.
	Reason string
	// Duration is the Latency, PerBlock for each block, and the bytes at BytesPerSecond, give or take Margin.
	// Those three hold for queries of about this size.
	Duration, Margin, Latency, PerBlock time.Duration
	// BytesPerSecond is the route's bandwidth.
	BytesPerSecond float64
	// Runs is how many finished transfers have corrected the figures. Only [Peer.Costs] sets it.
	Runs int64
	// Chosen marks the route that a transfer would take. Only [Peer.Costs] sets it.
	Chosen bool
}

// Costs prices a query on every route, by ferry's default figures. It needs no agent, and looks at no device.
func Costs(q Query) ([]Cost, error) {
	query, err := q.core()
	if err != nil {
		return nil, wrap("costs", err)
	}
	return costs(route.AskList(query)), nil
}

// Costs prices a query on every route, by the speed of the links to this peer and by the transfers so far. It
// does not ask the peer: a route that neither [Peer.Routes] nor a transfer has tried is assumed to work.
func (p *Peer) Costs(q Query) ([]Cost, error) {
	var answers []route.Answer
	query, err := q.core()
	if err == nil {
		answers, err = p.core.Costs(query)
	}
	return costs(answers), p.wrap("costs", err)
}

func costs(answers []route.Answer) (out []Cost) {
	for _, a := range answers {
		c := Cost{Route: a.Route.String(), Reason: a.WhyNot}
		if a.WhyNot == "" {
			c.Duration, c.Margin, c.Runs, c.Chosen = a.Duration, a.Margin, a.Runs, a.Chosen
			c.Latency, c.PerBlock, c.BytesPerSecond = time.Duration(math.Round(a.Latency)), time.Duration(math.Round(a.PerBlock)), 1e9/a.PerByte
		}
		out = append(out, c)
	}
	return out
}

func (q Query) core() (route.Query, error) {
	op, blocks, size := cmp.Or(q.Op, Read), cmp.Or(q.Blocks, 1), cmp.Or(q.BlockSize, 1<<20)
	switch {
	case op != Read && op != Write:
		return route.Query{}, fault.New(fault.ErrInvalid, "Op must be Read or Write")
	case blocks < 0 || size < 0:
		return route.Query{}, fault.New(fault.ErrInvalid, "Blocks is %d and BlockSize %d, and neither may be negative", q.Blocks, q.BlockSize)
	case size > plan.MaxBytes/blocks:
		return route.Query{}, fault.New(fault.ErrOutOfRange, "%d blocks of %d bytes are more than a transfer's 2^62 bytes", blocks, size)
	}
	local, localErr := q.Local.core("Local")
	remote, remoteErr := q.Remote.core("Remote")
	return route.Query{Op: wire.Op(op), Load: route.Load{Blocks: blocks, Bytes: blocks * size}, Local: local, Remote: remote}, cmp.Or(localErr, remoteErr)
}

func (m Memory) core(side string) (route.Memory, error) {
	switch {
	case m.Kind > ObjectMemory:
		return route.Memory{}, fault.New(fault.ErrInvalid, "%s.Kind %d is no MemoryKind", side, m.Kind)
	case m.Distance > AcrossNodes:
		return route.Memory{}, fault.New(fault.ErrInvalid, "%s.Distance %d is no Distance", side, m.Distance)
	}
	kind := [...]wire.Kind{HostMemory: wire.Private, GPUMemory: wire.OnGPU, FileMemory: wire.Staged, ObjectMemory: wire.Staged}[m.Kind]
	if m.Kind == HostMemory && m.Shareable {
		kind = wire.Shared
	}
	return route.Memory{Kind: kind, Traits: route.Traits{
		Object: m.Kind == ObjectMemory, Huge: m.HugePages, Pinned: m.Pinned, Unregistered: !m.Prepared, Distance: topo.Distance(m.Distance),
	}}, nil
}
