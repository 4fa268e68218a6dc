package ferry

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/internal/wire"
)

// AtomicOp says how an atomic operation changes a word.
type AtomicOp uint8

// The operations.
const (
	// AtomicAdd adds the operand, and wraps around.
	AtomicAdd AtomicOp = iota + 1
	// AtomicAnd clears the bits that the operand lacks.
	AtomicAnd
	// AtomicOr sets the operand's bits.
	AtomicOr
	// AtomicXor flips the operand's bits.
	AtomicXor
	// AtomicSwap stores the operand.
	AtomicSwap
)

// String returns "add", "and", "or", "xor" or "swap".
func (op AtomicOp) String() string {
	if op < AtomicAdd || op > AtomicSwap {
		return fmt.Sprintf("op %d", uint8(op))
	}
	return [...]string{"add", "and", "or", "xor", "swap"}[op-AtomicAdd]
}

// FetchAdd adds delta to the 64-bit word at offset in the peer's region, and returns what it held.
//
// Atomics are atomic against each other on any routes, and against the owner's sync/atomic. The word
// is in the owner's byte order, and its address must be a multiple of its size, or the error is
// [ErrInvalid]. The region must be memory, with both [RemoteRead] and [RemoteWrite]. An operation
// that ends by its context or with the session is applied once or not at all; [Peer.Flush] waits
// for that.
func (p *Peer) FetchAdd(ctx context.Context, key Key, offset int64, delta uint64) (old uint64, err error) {
	return p.atomic(ctx, &key, wire.Atomic{Op: wire.Add, Size: 8, Offset: offset, Operand: delta})
}

// Atomic64 applies op and operand to a 64-bit word, in the manner of [Peer.FetchAdd].
func (p *Peer) Atomic64(ctx context.Context, op AtomicOp, key Key, offset int64, operand uint64) (old uint64, err error) {
	return p.atomic(ctx, &key, wire.Atomic{Op: op.core(), Size: 8, Offset: offset, Operand: operand})
}

// Atomic32 applies op and operand to a 32-bit word, in the manner of [Peer.FetchAdd].
func (p *Peer) Atomic32(ctx context.Context, op AtomicOp, key Key, offset int64, operand uint32) (old uint32, err error) {
	word, err := p.atomic(ctx, &key, wire.Atomic{Op: op.core(), Size: 4, Offset: offset, Operand: uint64(operand)})
	return uint32(word), err
}

// CompareAndSwap64 stores value in a 64-bit word if that holds expected, in the manner of
// [Peer.FetchAdd]. It did so exactly when old equals expected.
func (p *Peer) CompareAndSwap64(ctx context.Context, key Key, offset int64, expected, value uint64) (old uint64, err error) {
	return p.atomic(ctx, &key, wire.Atomic{Op: wire.CompareAndSwap, Size: 8, Offset: offset, Operand: value, Expected: expected})
}

// CompareAndSwap32 is [Peer.CompareAndSwap64] for a 32-bit word.
func (p *Peer) CompareAndSwap32(ctx context.Context, key Key, offset int64, expected, value uint32) (old uint32, err error) {
	word, err := p.atomic(ctx, &key, wire.Atomic{Op: wire.CompareAndSwap, Size: 4, Offset: offset, Operand: uint64(value), Expected: uint64(expected)})
	return uint32(word), err
}

// core gives 0, which is no operation, for what is none here.
func (op AtomicOp) core() wire.AtomicOp {
	if op > AtomicSwap {
		return 0
	}
	return wire.AtomicOp(op)
}

func (p *Peer) atomic(ctx context.Context, key *Key, a wire.Atomic) (uint64, error) {
	old, err := p.core.Atomic(ctx, &key.key, &a)
	return old, p.wrap("atomic", err)
}
