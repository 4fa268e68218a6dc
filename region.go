package ferry

import (
	"context"

	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/wire"
)

// Prot is a set of rights to a region. The local ones govern its use as a transfer's local side,
// and never [Region.Bytes].
type Prot uint8

// The four rights.
const (
	// LocalRead lets the region be the source of its own agent's WRITE.
	LocalRead Prot = 1 << iota
	// LocalWrite lets the region be the destination of its own agent's READ.
	LocalWrite
	// RemoteRead lets peers READ from the region.
	RemoteRead
	// RemoteWrite lets peers WRITE to the region.
	RemoteWrite
)

// HugePages says whether a region's memory lies in huge pages.
type HugePages uint8

// The choices for [RegionOptions.Huge].
const (
	// HugeAuto makes [Agent.Alloc] use huge pages where it can. [Agent.Register] changes nothing.
	HugeAuto HugePages = iota
	// HugeNever makes [Agent.Alloc] use small pages. [Agent.Register] changes nothing.
	HugeNever
	// HugeRequire fails with [ErrLimit] if the system has no huge pages to give.
	HugeRequire
)

// RegionOptions describe a region. nil means the defaults. docs/memory.md has a table of the
// combinations; a senseless one is [ErrInvalid].
type RegionOptions struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Name publishes the key to peers, for [Peer.Lookup]. It has at most 4,096 bytes, and is
	// unique among the agent's open regions.
	Name string
	// Prot holds the rights. Zero means all four.
	Prot Prot
	// Symmetric derives the key from the name, size and rights, so that it is equal on every
	// agent. It needs a name, which can be used so only once in the agent's life.
	Symmetric bool

	// Address is where [Agent.Alloc] should put the memory: a hint, unless Fixed is set.
	Address uintptr
	// Fixed demands exactly Address, which must be aligned to a page. It never replaces a mapping:
	// an address in use is [ErrBusy].
	Fixed bool
	// Lazy leaves pages to be faulted in at first use, as [Agent.Register] does by default.
	Lazy bool
	// Prefault faults every page in at once, as [Agent.Alloc] does by default.
	Prefault bool
	// Lock keeps the pages in RAM until the region is closed; with Lazy, from their first use on.
	Lock bool
	// Huge chooses the page size.
	Huge HugePages
}

func (o *RegionOptions) core() region.Options {
	if o == nil {
		return region.Options{}
	}
	return region.Options{
		Name:      o.Name,
		Prot:      wire.Prot(o.Prot),
		Symmetric: o.Symmetric,
		Mapping: region.Mapping{
			Address: o.Address, Fixed: o.Fixed, Lazy: o.Lazy, Prefault: o.Prefault, Lock: o.Lock,
			Huge: region.Huge(o.Huge),
		},
	}
}

// A Region is memory or storage that transfers can use. Regions may be empty, overlap or repeat.
type Region struct {
	_     struct{}
	_     [0]func() // not comparable, so that it can gain a slice
	core  *region.Region
	agent *Agent
}

// Alloc makes a region of zeroed memory that peers on this host can map, which is the fastest
// kind. Only [Region.Close] unmaps it.
func (a *Agent) Alloc(size int64, opts *RegionOptions) (*Region, error) {
	r, err := a.core.Regions().Alloc(size, opts.core())
	return a.newRegion("alloc", r, err)
}

// Register makes a region of the caller's memory, Go's or foreign, and keeps the slice.
func (a *Agent) Register(buf []byte, opts *RegionOptions) (*Region, error) {
	if len(buf) > 0 {
		a.hub.ExpectFaults()
	}
	r, err := a.core.Regions().Register(buf, opts.core())
	return a.newRegion("register", r, err)
}

func (a *Agent) newRegion(op string, r *region.Region, err error) (*Region, error) {
	if err != nil {
		return nil, a.wrap(op, err)
	}
	return &Region{core: r, agent: a}, nil
}

// Bytes returns the region's memory. It is nil once the region was closed or revoked, and for a store or a GPU.
func (r *Region) Bytes() []byte { return r.core.Bytes() }

// Key returns the region's key.
func (r *Region) Key() Key { return Key{key: r.core.Key()} }

// Close revokes the region, even if ctx has ended, and ends the operations that use it with
// [ErrStale]. Once it has returned nil, nothing reads or changes the memory. ctx bounds the wait
// for that: after an error the memory may still be touched, so call Close again.
//
// Sends and receives that wait count as using a region from [Agent.Alloc] if their buffer lies in it.
// A buffer in registered memory is the caller's to keep valid.
func (r *Region) Close(ctx context.Context) error {
	return r.agent.wrap("close region", r.core.Close(ctx))
}

// Revoke is [Region.Close], but leaves memory from [Agent.Alloc] or [Agent.AllocGPU] mapped until that is called, for
// slices of it that are still in use.
func (r *Region) Revoke(ctx context.Context) error {
	return r.agent.wrap("close region", r.core.Revoke(ctx))
}
