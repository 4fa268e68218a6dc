package wire

import (
	"cmp"

	"github.com/ferry/ferry/internal/fault"
)

// A store's defaults and limits.
const (
	DefaultDepth, MaxDepth = 8, 256
	// MaxStoreChunk replaces MaxChunkBytes for a chunk to or from stores.
	MaxStoreChunk = 8 << 20
)

// Tuning mirrors ferry.Tuning.
type Tuning struct {
	BatchBytes int64
	Depth      int
	Ordered    bool
}

// With returns the tuning of a run that also has a store with the other.
func (t Tuning) With(other Tuning) Tuning {
	return Tuning{
		BatchBytes: max(t.BatchBytes, cmp.Or(other.BatchBytes, MaxChunkBytes)),
		Depth:      max(t.Depth, cmp.Or(other.Depth, DefaultDepth)),
		Ordered:    t.Ordered || other.Ordered,
	}
}

// Tunings are a store's, for a READ and a WRITE.
type Tunings [2]Tuning

// For returns the one for an operation.
func (t Tunings) For(op Op) Tuning { return t[op-Read] }

// Check says whether they are within the limits.
func (t Tunings) Check() error {
	for _, one := range t {
		switch {
		case one.BatchBytes < 0 || one.Depth < 0:
			return fault.New(fault.ErrInvalid, "a store's BatchBytes %d or Depth %d is negative", one.BatchBytes, one.Depth)
		case one.BatchBytes > MaxStoreChunk:
			return fault.New(fault.ErrLimit, "a store's BatchBytes is %d, and the most is %d", one.BatchBytes, MaxStoreChunk)
		case one.Depth > MaxDepth:
			return fault.New(fault.ErrLimit, "a store's Depth is %d, and the most is %d", one.Depth, MaxDepth)
		}
	}
	return nil
}

const tuningsSize = 2 * 9

func (e *Encoder) tunings(t Tunings) {
	for _, one := range t {
		e.U32(uint32(one.BatchBytes))
		e.U32(uint32(one.Depth))
		e.Bool(one.Ordered)
	}
}

// tunings keeps to this version's limits, which a later one may raise.
func (d *Decoder) tunings() (t Tunings) {
	for i := range t {
		t[i] = Tuning{int64(min(d.U32(), MaxStoreChunk)), int(min(d.U32(), MaxDepth)), d.Bool()}
	}
	return t
}
