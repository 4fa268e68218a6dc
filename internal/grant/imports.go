package grant

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/transport/shm"
	"github.com/ferry/ferry/internal/wire"
)

// Import is a region that the peer has granted. Runs hold it, and its mapping goes with the last
// hold after a revocation.
type Import struct {
	wire.Grant
	Holds hold.Set
	key   wire.Key
	// lease is for memory on this host. Only a spoilt one is ever replaced.
	lease atomic.Pointer[shm.Lease]
	// These are for RDMA, and asked is under the table's lock.
	asked    []asked
	exposure atomic.Pointer[wire.Exposure]
}

// Lease returns the one-sided access to the region, or nil.
func (i *Import) Lease() *shm.Lease { return i.lease.Load() }

// Mapping returns the region's memory in this process, or nil. It is there while the import is held.
func (i *Import) Mapping() []byte {
	if lease := i.Lease(); lease != nil {
		return lease.Mapping()
	}
	return nil
}

// Imports are the regions that one peer has granted.
type Imports struct {
	session *session.Session
	leaser  leaser

	// latest is what KnownOne gave last. It may have been revoked since.
	latest atomic.Pointer[Import]

	mu       sync.RWMutex
	byKey    map[wire.Key]*Import
	byHandle map[wire.Handle]*Import
}

// NewImports returns an empty table. mappings is the agent's count of mapped regions.
func NewImports(s *session.Session, routes route.Peer, mappings *atomic.Int64) *Imports {
	return &Imports{
		session: s, leaser: leaser{session: s, routes: routes, mappings: mappings},
		byKey: map[wire.Key]*Import{}, byHandle: map[wire.Handle]*Import{},
	}
}

// Known returns the import of each key, or nil, without asking. ready says that Resolve would too.
func (m *Imports) Known(keys []wire.Key) (imports []*Import, ready bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	imports, ready = make([]*Import, len(keys)), true
	for n, key := range keys {
		imports[n] = m.byKey[key]
		ready = ready && imports[n] != nil && !m.leaser.wants(imports[n])
	}
	return imports, ready
}

// Resolve returns the import of each key, and asks the peer for what is missing.
func (m *Imports) Resolve(ctx context.Context, keys []wire.Key) ([]*Import, error) {
	imports, ready := m.Known(keys)
	if ready {
		return imports, nil
	}
	var missing []wire.Key
	for n, i := range imports {
		if i == nil {
			missing = append(missing, keys[n])
		}
	}
	for batch := range slices.Chunk(missing, wire.MaxKeys) {
		var request wire.Encoder
		request.Keys(batch)
		install := func(d *wire.Decoder) error { return m.install(batch, d.Grants()) }
		if err := m.session.Call(ctx, wire.Resolve, request, install); err != nil {
			return nil, err
		}
	}
	imports, _ = m.Known(keys)
	if n := slices.Index(imports, nil); n >= 0 {
		// The session's end empties the table too.
		return nil, cmp.Or(m.session.Err(), fault.Region(fault.Remote, n, region.Stale(fault.Remote, keys[n])))
	}
	return imports, m.leaser.lease(ctx, imports)
}

// KnownOne returns a key's import, or nil if that takes asking.
func (m *Imports) KnownOne(key *wire.Key) *Import {
	if i := m.latest.Load(); i != nil && i.key == *key && !m.leaser.wants(i) {
		return i
	}
	m.mu.RLock()
	i := m.byKey[*key]
	if m.mu.RUnlock(); i == nil || m.leaser.wants(i) {
		return nil
	}
	m.latest.Store(i)
	return i
}

// ResolveOne is Resolve for one key. It allocates nothing if that is known.
func (m *Imports) ResolveOne(ctx context.Context, key *wire.Key) (*Import, error) {
	if i := m.KnownOne(key); i != nil {
		return i, nil
	}
	imports, err := m.Resolve(ctx, []wire.Key{*key})
	if err != nil {
		return nil, err
	}
	return imports[0], nil
}

// OpenOn has a GPU open the imports that are on the peer's GPUs. Their leases then say what came of it.
func (m *Imports) OpenOn(ctx context.Context, d *gpu.Device, imports []*Import) error {
	return m.leaser.openOn(ctx, d, imports)
}

// WhyNoCMA is empty unless shm/cma was tried and failed.
func (m *Imports) WhyNoCMA() string {
	if lease := m.leaser.known(0); lease != nil {
		return lease.WhyNoCMA()
	}
	return ""
}

// MayUseCMA is false if shm/cma has failed, and is not worth another try.
func (m *Imports) MayUseCMA() bool {
	lease := m.leaser.known(0)
	return lease == nil || lease.Overdue() || lease.WhyNoCMA() == ""
}

// WhyNoSharing is empty unless the share lane was tried by LeaseAt, and failed.
func (m *Imports) WhyNoSharing() string {
	if lease := m.leaser.known(0); lease != nil {
		return lease.WhyNoMap
	}
	return ""
}

// LeaseAt returns a lease for shm/cma on memory of the peer's that is no region.
func (m *Imports) LeaseAt(ctx context.Context, address uint64) (*shm.Lease, error) {
	return m.leaser.leaseAt(ctx, address)
}

func (m *Imports) install(keys []wire.Key, grants []wire.Grant) error {
	if len(grants) != len(keys) {
		return wire.Malformed("%d grants for %d keys", len(grants), len(keys))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for n, g := range grants {
		if g.Handle == 0 || m.byKey[keys[n]] != nil {
			continue
		}
		if g.Kind < wire.Shared || g.Kind > wire.OnGPU || m.byHandle[g.Handle] != nil {
			return wire.Malformed("a grant of an unknown kind, or with a used handle")
		}
		i := &Import{Grant: g, key: keys[n]}
		m.byKey[i.key], m.byHandle[g.Handle] = i, i
	}
	return nil
}

// Revoke drops an import whose region has closed, and ends the runs that use it.
func (m *Imports) Revoke(handle wire.Handle) {
	m.mu.Lock()
	i := m.byHandle[handle]
	if i != nil {
		delete(m.byHandle, handle)
		delete(m.byKey, i.key)
	}
	m.mu.Unlock()
	if i != nil {
		m.drop(i, fault.New(fault.ErrStale, "the peer has closed the region with %v", i.key))
	}
}

func (m *Imports) drop(i *Import, cause error) {
	i.Holds.Revoke(cause, func() {
		if m.leaser.release(i); i.Exposure() != nil && i.Exposure().WhyNot == "" {
			m.session.SendNumber(wire.Released, uint64(i.Handle))
		}
	})
}

// Warm waits until the mappings made so far are in the page tables.
func (m *Imports) Warm(ctx context.Context) error { return m.leaser.awaitWarm(ctx) }

// Close drops everything. The session and its runs have ended.
func (m *Imports) Close(cause error) {
	m.mu.Lock()
	all := m.byHandle
	m.byKey, m.byHandle = nil, nil
	m.mu.Unlock()
	for _, i := range all {
		m.drop(i, cause)
	}
	m.leaser.close()
}

// MappedAtomics returns how many atomics this side has carried out in the peer's memory.
func (m *Imports) MappedAtomics() int64 {
	if borrower := m.leaser.borrower.Load(); borrower != nil {
		return borrower.Atomics()
	}
	return 0
}
