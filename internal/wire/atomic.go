package wire

// AtomicOp says how an Atomic changes its word.
type AtomicOp uint8

// The operations.
const (
	Add AtomicOp = iota + 1
	And
	Or
	Xor
	Swap
	CompareAndSwap
)

// Atomic is an operation on a word of Size bytes at Offset in a region.
type Atomic struct {
	Op                AtomicOp
	Size              uint8
	Offset            int64
	Operand, Expected uint64
}

// Atomic appends an operation.
func (e *Encoder) Atomic(a *Atomic) {
	e.U8(uint8(a.Op))
	e.U8(a.Size)
	e.I64(a.Offset)
	e.U64(a.Operand)
	e.U64(a.Expected)
}

// Atomic reads an operation.
func (d *Decoder) Atomic() Atomic {
	return Atomic{Op: AtomicOp(d.U8()), Size: d.U8(), Offset: d.I64(), Operand: d.U64(), Expected: d.U64()}
}
