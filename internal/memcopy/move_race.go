//go:build race

package memcopy

// move hides from the race detector, as the kernels do. The detector can't see what orders a peer's
// access against the owner's, since that passes through another process, and would blame correct
// programs. The built-in copy reports to it even from here.
//
//go:norace
func move(dst, src []byte) {
	i := 0
	for ; i+8 <= len(src); i += 8 {
		*(*[8]byte)(dst[i:]) = [8]byte(src[i:])
	}
	for ; i < len(src); i++ {
		dst[i] = src[i]
	}
}
