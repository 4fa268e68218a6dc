//go:build linux

package nixl

import (
	"math"
	"math/bits"
	"slices"

	"github.com/ferry/ferry"
)

// A Run is count blocks whose addresses lie a stride apart. It is laid out like a row of NIXL's N×5 arrays.
type Run struct{ Address, Length, Device, Stride, Count uint64 }

// Compress turns rows of an address, a length and a device into runs.
func Compress(rows []uint64) (runs []Run) {
	for len(rows) >= 3 {
		r := Run{rows[0], rows[1], rows[2], 1, 1}
		if rows = rows[3:]; len(rows) >= 3 && rows[0] > r.Address {
			r.Stride = rows[0] - r.Address
		}
		for last := r.Address; len(rows) >= 3 && rows[1] == r.Length; rows = rows[3:] {
			if r.Length > 0 && (rows[2] != r.Device || rows[0] <= last || rows[0]-last != r.Stride) {
				break
			}
			last, r.Count = rows[0], r.Count+1
		}
		runs = append(runs, r)
	}
	return runs
}

// A List is a prepared list of descriptors.
type List struct {
	of *remote
	// initiator says that the list is for the local side of transfers.
	initiator bool
	kind      Kind
	// horizon keeps the list from reaching a later registration at one of its addresses.
	horizon uint64

	// The agent's lock guards the rest.
	list *ferry.List
	// runs and used are kept only if registrations overlap, so that another may stand in for one that goes.
	runs     []Run
	used     []*entry
	removals uint64
}

// Prepare makes a list of an agent's memory. With no name it is for the local side.
func (a *Agent) Prepare(agent string, kind Kind, runs []Run) (*List, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := &List{of: a.self, initiator: agent == "", kind: kind}
	if !l.initiator {
		var err error
		if l.of, err = a.find(agent); err != nil {
			return nil, err
		}
	}
	l.horizon = l.of.newest
	return l, l.resolve(runs, false)
}

// Warm takes the cost of first use off the list's first transfer.
func (l *List) Warm() {
	a := l.of.agent
	if l.of == a.self {
		return
	}
	a.mu.Lock()
	list := l.list
	a.mu.Unlock()
	go func() {
		if peer, err := l.of.dial(l.of.ctx); err == nil {
			_ = peer.Prepare(l.of.ctx, list)
		}
	}()
}

// resolve finds each block's key. Again, it leaves a block whose registrations have all gone with a stale one.
func (l *List) resolve(runs []Run, again bool) error {
	spans := make([]ferry.Span, 0, len(runs))
	var used []*entry
	var e *entry
	var block uint64
	overlaps := false
	for _, r := range runs {
		if r.Count > math.MaxUint32 || r.Stride == 0 && r.Count > 1 && r.Length > 0 {
			return refuse(InvalidParam, "descriptor %d starts a run of %d blocks with a stride of %d", block, r.Count, r.Stride)
		}
		if r.Length == 0 {
			spans, block = append(spans, ferry.Span{Stride: 1, Count: int64(r.Count)}), block+r.Count
			continue
		}
		for r.Stride = max(r.Stride, 1); r.Count > 0; {
			at := place{space{kind: l.kind, device: r.Device}, r.Address, r.Length}
			if e == nil || e.gone || !e.covers(at) {
				var shared bool
				if e, shared = l.of.table.find(at, l.horizon); e == nil && again {
					e = l.formerly(at)
				}
				if e == nil {
					return refuse(NotFound, "descriptor %d, %v, lies in no registration of agent %q that this agent knows", block, at, l.of.name)
				}
				if overlaps = overlaps || shared; len(used) == 0 || used[len(used)-1] != e {
					used = append(used, e)
				}
			}
			n := min(r.Count, (e.end-r.Length-r.Address)/r.Stride+1)
			spans = append(spans, ferry.Span{
				Key: e.key, Offset: int64(r.Address - e.origin), Len: int64(r.Length), Stride: int64(min(r.Stride, math.MaxInt64)), Count: int64(n),
			})
			r.Address, r.Count, block = advance(r.Address, n, r.Stride), r.Count-n, block+n
		}
	}
	list, err := ferry.NewList(spans...)
	if err != nil {
		return badRequest(err)
	}
	if l.list, l.removals = list, l.of.table.removals; again {
		l.used = used
	} else if overlaps {
		l.runs, l.used = slices.Clone(runs), used
	}
	return nil
}

// advance stops at the last address, which no registration covers.
func advance(address, blocks, stride uint64) uint64 {
	high, step := bits.Mul64(blocks, stride)
	next, carry := bits.Add64(address, step, 0)
	if high != 0 || carry != 0 {
		return math.MaxUint64
	}
	return next
}

func (l *List) formerly(at place) *entry {
	if i := slices.IndexFunc(l.used, func(e *entry) bool { return e.covers(at) }); i >= 0 {
		return l.used[i]
	}
	return nil
}

// current needs the agent's lock.
func (l *List) current() (*ferry.List, error) {
	if err := l.of.forgotten(); err != nil {
		return nil, err
	}
	if l.removals != l.of.table.removals && slices.ContainsFunc(l.used, func(e *entry) bool { return e.gone }) {
		if err := l.resolve(l.runs, true); err != nil {
			return nil, err
		}
	}
	l.removals = l.of.table.removals
	return l.list, nil
}
