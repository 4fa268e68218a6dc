//go:build !race || !(amd64 || arm64)

package sys

import (
	"sync/atomic"
	"unsafe"
)

// A word is 4 or 8 aligned bytes of a user's memory.

// LoadWord reads a word atomically.
func LoadWord(word []byte) uint64 {
	if len(word) == 4 {
		return uint64(atomic.LoadUint32((*uint32)(unsafe.Pointer(&word[0]))))
	}
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(&word[0])))
}

// AddToWord returns what the word held.
func AddToWord(word []byte, delta uint64) (old uint64) {
	if len(word) == 4 {
		return uint64(atomic.AddUint32((*uint32)(unsafe.Pointer(&word[0])), uint32(delta)) - uint32(delta))
	}
	return atomic.AddUint64((*uint64)(unsafe.Pointer(&word[0])), delta) - delta
}

// SwapWord is a compare-and-swap.
func SwapWord(word []byte, old, value uint64) (swapped bool) {
	if len(word) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(unsafe.Pointer(&word[0])), uint32(old), uint32(value))
	}
	return atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(&word[0])), old, value)
}
