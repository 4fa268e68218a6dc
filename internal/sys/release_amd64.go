//go:build !race

package sys

import (
	"sync/atomic"
	"unsafe"
)

// StoreRelease stores behind all earlier loads and stores, but unlike an atomic store lets later loads
// pass. On this processor every store does so, and Go's compiler keeps stores in order.
func StoreRelease(word *atomic.Uint64, value uint64) { *(*uint64)(unsafe.Pointer(word)) = value }
