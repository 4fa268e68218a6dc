package region

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// byAddress are the open regions from Alloc. Their memory never overlaps.
type byAddress []*Region

// Mappable says whether a peer on this host may map the region.
func (r *Region) Mappable() bool { return r.File != nil && r.key.Prot&wire.RemoteRead != 0 }

func (b byAddress) search(memory []byte) (int, bool) {
	return slices.BinarySearchFunc(b, sys.Address(memory), func(r *Region, at uintptr) int { return cmp.Compare(sys.Address(r.Memory), at) })
}

func (b *byAddress) add(r *Region) {
	if r.mapping != nil && len(r.Memory) > 0 {
		i, _ := b.search(r.Memory)
		*b = slices.Insert(*b, i, r)
	}
}

func (b *byAddress) remove(r *Region) {
	if i, found := b.search(r.Memory); found && (*b)[i] == r {
		*b = slices.Delete(*b, i, i+1)
	}
}

// Around returns the open region from Alloc that holds all of data, or nil.
func (t *Table) Around(data []byte) (r *Region, offset int64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	i, found := t.allocated.search(data)
	if !found {
		i--
	}
	if i < 0 {
		return nil, 0
	}
	r = t.allocated[i]
	if offset := sys.Address(data) - sys.Address(r.Memory); offset+uintptr(len(data)) <= uintptr(len(r.Memory)) {
		return r, int64(offset)
	}
	return nil, 0
}
