//go:build race && (amd64 || arm64)

package sys

import (
	"runtime"
	"unsafe"
)

// These are word.go's calls, with the access hidden from the race detector. It can't see what orders
// a peer's operation against the owner's plain reads and writes. It is still told of the ordering
// that the operation gives.

func compareAndSwap32(at *byte, old, value uint32) bool
func compareAndSwap64(at *byte, old, value uint64) bool

// LoadWord reads a word, which being aligned takes one instruction.
//
//go:norace
//go:nocheckptr
func LoadWord(word []byte) (value uint64) {
	at := unsafe.Pointer(&word[0])
	if len(word) == 4 {
		value = uint64(*(*uint32)(at))
	} else {
		value = *(*uint64)(at)
	}
	runtime.RaceAcquire(at)
	Observe()
	return value
}

// AddToWord returns what the word held.
func AddToWord(word []byte, delta uint64) (old uint64) {
	for {
		if old = LoadWord(word); SwapWord(word, old, old+delta) {
			return old
		}
	}
}

// SwapWord is a compare-and-swap.
func SwapWord(word []byte, old, value uint64) (swapped bool) {
	Publish()
	runtime.RaceReleaseMerge(unsafe.Pointer(&word[0]))
	defer LoadWord(word)
	if len(word) == 4 {
		return compareAndSwap32(&word[0], uint32(old), uint32(value))
	}
	return compareAndSwap64(&word[0], old, value)
}
