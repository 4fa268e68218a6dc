//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"math"

	"github.com/ferry/ferry"
)

type atomicCall struct {
	op, bits          int
	key               ferry.Key
	offset            int64
	operand, expected uint64
}

func (c atomicCall) apply(ctx context.Context, p *ferry.Peer) (old uint64, err error) {
	var narrow uint32
	switch compares := c.op == C.FERRY_ATOMIC_COMPARE_AND_SWAP; {
	case c.bits == 64 && compares:
		return p.CompareAndSwap64(ctx, c.key, c.offset, c.expected, c.operand)
	case c.bits == 64:
		return p.Atomic64(ctx, ferry.AtomicOp(c.op), c.key, c.offset, c.operand)
	case compares:
		narrow, err = p.CompareAndSwap32(ctx, c.key, c.offset, uint32(c.expected), uint32(c.operand))
	default:
		narrow, err = p.Atomic32(ctx, ferry.AtomicOp(c.op), c.key, c.offset, uint32(c.operand))
	}
	return uint64(narrow), err
}

//export goferry_atomic
func goferry_atomic(h C.ferry_peer, op, bits C.int, key *C.ferry_key, offset C.int64_t, operand, expected C.uint64_t, out *C.uint64_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, out, c := peerOf(h), need(out, "old"), atomicCall{int(op), int(bits), keyOf(key), int64(offset), uint64(operand), uint64(expected)}
		switch {
		case op < C.FERRY_ATOMIC_ADD || op > C.FERRY_ATOMIC_COMPARE_AND_SWAP || bits != 32 && bits != 64:
			refuse(ferry.ErrInvalid, "there is no atomic operation %d on %d bits", c.op, c.bits)
		case bits == 32 && (operand > math.MaxUint32 || op == C.FERRY_ATOMIC_COMPARE_AND_SWAP && expected > math.MaxUint32):
			refuse(ferry.ErrOutOfRange, "an operand has more than 32 bits")
		}
		return func() error {
			old, err := c.apply(ctx, p)
			if err == nil {
				*out = C.uint64_t(old)
			}
			return err
		}, nil
	})
}
