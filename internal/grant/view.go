package grant

import (
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// View is one lane's window on the exports. It implements lane.Owner.
type View struct {
	*StoreRuns
	exports *Exports
	bound   []*export
	memory  [][]byte
	// withdrawals is the exports' count when bound was last found good.
	withdrawals uint64
	count       func(op wire.Op, bytes int64)
}

// NewView returns a view for one goroutine.
func NewView(runs *StoreRuns, count func(op wire.Op, bytes int64)) *View {
	return &View{StoreRuns: runs, exports: runs.exports, count: count}
}

// Applied implements lane.Owner.
func (v *View) Applied(op wire.Op, bytes int64) { v.count(op, bytes) }

// Bind implements lane.Owner.
func (v *View) Bind(op wire.Op, handles []wire.Handle, extents []wire.Extent) ([][]byte, error) {
	v.exports.mu.RLock()
	defer v.exports.mu.RUnlock()
	v.bound, v.memory, v.withdrawals = v.bound[:0], v.memory[:0], v.exports.withdrawals
	for i, handle := range handles {
		x, err := v.exports.find(handle, op)
		if err != nil {
			return nil, fault.Region(fault.Remote, i, err)
		}
		v.bound, v.memory = append(v.bound, x), append(v.memory, x.region.Memory)
	}
	for _, x := range extents {
		if size := int64(len(v.memory[x.Region])); outside(x, size) {
			return nil, outOfRange(x, size)
		}
	}
	return v.memory, nil
}

func outside(x wire.Extent, size int64) bool { return x.Offset < 0 || x.Offset > size-int64(x.Len) }

func outOfRange(x wire.Extent, size int64) error {
	return &fault.InRegion{Side: fault.Remote, Region: x.Region, Offset: x.Offset, Err: fault.New(fault.ErrOutOfRange,
		"%d bytes at offset %d lie outside %d bytes", x.Len, x.Offset, size)}
}

// Enter implements transport.Guard.
func (v *View) Enter() error {
	v.exports.mu.RLock()
	if v.withdrawals == v.exports.withdrawals {
		return nil
	}
	for i, x := range v.bound {
		if x.withdrawn {
			v.exports.mu.RUnlock()
			return fault.Region(fault.Remote, i, errRevoked)
		}
	}
	v.withdrawals = v.exports.withdrawals
	return nil
}

// Leave implements transport.Guard.
func (v *View) Leave() { v.exports.mu.RUnlock() }

// Fail implements transport.Guard. The chunk's outcome carries the fault to the initiator.
func (v *View) Fail(error) {}
