package sys

import (
	"sync/atomic"
	"unsafe"
)

// Address returns where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Words views an aligned, shared mapping as atomic words.
func Words(b []byte) []atomic.Uint64 {
	return unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/8)
}

// Pages is a range of whole pages of the address space.
type Pages struct{ Start, End uintptr }

// Covering returns the pages of that size that hold any of b.
func Covering(b []byte, pageSize int) Pages {
	if len(b) == 0 {
		return Pages{}
	}
	mask := uintptr(pageSize - 1)
	return Pages{Address(b) &^ mask, (Address(b) + uintptr(len(b)) + mask) &^ mask}
}

// Within returns the pages of that size that lie wholly in b.
func Within(b []byte, pageSize int) Pages {
	mask := uintptr(pageSize - 1)
	start := (Address(b) + mask) &^ mask
	return Pages{start, max(start, (Address(b)+uintptr(len(b)))&^mask)}
}

// Len returns the range's size in bytes.
func (p Pages) Len() uintptr { return p.End - p.Start }
