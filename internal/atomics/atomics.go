// Package atomics checks atomic operations and carries them out, with the processor's own
// instructions. That makes them atomic across routes, and against sync/atomic.
package atomics

import (
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const rights = wire.RemoteRead | wire.RemoteWrite

// Check refuses what the key alone shows to be wrong.
func Check(key *wire.Key, a *wire.Atomic) error {
	switch {
	case a.Op < wire.Add || a.Op > wire.CompareAndSwap || a.Size != 4 && a.Size != 8:
		return fault.New(fault.ErrInvalid, "the operation must be AtomicAdd, AtomicAnd, AtomicOr, AtomicXor or AtomicSwap")
	case key.Prot == 0:
		return fault.New(fault.ErrInvalid, "an atomic needs a region's key")
	case a.Offset < 0 || a.Offset > key.Size-int64(a.Size):
		return fault.New(fault.ErrOutOfRange, "%d bytes at offset %d lie outside a region of %d bytes", a.Size, a.Offset, key.Size)
	case key.Prot&rights != rights:
		return fault.New(fault.ErrPermission, "an atomic needs %v of its region, which has only %v", rights, key.Prot)
	}
	return nil
}

// Apply carries out a checked operation on a region's memory.
func Apply(memory []byte, a *wire.Atomic) (old uint64, err error) {
	word := memory[a.Offset:][:a.Size]
	if sys.Address(word)&uintptr(a.Size-1) != 0 {
		return 0, fault.New(fault.ErrInvalid, "the word at offset %d is not aligned: its address must be a multiple of %d", a.Offset, a.Size)
	}
	if a.Op == wire.Add {
		return sys.AddToWord(word, a.Operand), nil
	}
	for {
		old = sys.LoadWord(word)
		if a.Op == wire.CompareAndSwap && old != a.Expected || sys.SwapWord(word, old, result(old, a)) {
			return old, nil
		}
	}
}

func result(old uint64, a *wire.Atomic) uint64 {
	switch a.Op {
	case wire.And:
		return old & a.Operand
	case wire.Or:
		return old | a.Operand
	case wire.Xor:
		return old ^ a.Operand
	}
	return a.Operand
}

// ApplyGuarded is Apply for memory whose mapping may have shrunk, or be read-only.
func ApplyGuarded(memory []byte, a *wire.Atomic) (old uint64, err error) {
	if memcopy.Faults(func() { old, err = Apply(memory, a) }) {
		return 0, fault.Unmapped(fault.Remote, 0, a.Offset)
	}
	return old, err
}
