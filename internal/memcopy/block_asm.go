//go:build (amd64 || arm64) && !purego

package memcopy

// block copies src to dst, which is as long, and fetches as many bytes from ahead.
func block(dst, src []byte, ahead uintptr, mode Mode) {
	if len(src) < line || !hasKernels {
		move(dst, src)
		return
	}
	if mode == Cached {
		lines := len(src) &^ (line - 1)
		copyLines(&dst[0], &src[0], lines, ahead)
		if lines < len(src) {
			move(dst[lines:], src[lines:])
		}
		return
	}
	// A streamed store to part of a line is slow, so the ragged ends go through the cache.
	head := int(-address(dst) & (line - 1))
	lines := (len(src) - head) &^ (line - 1)
	if head > 0 {
		move(dst[:head], src[:head])
	}
	if lines > 0 {
		streamLines(&dst[head], &src[head], lines, ahead)
	}
	if done := head + lines; done < len(src) {
		move(dst[done:], src[done:])
	}
}

// copyLines copies n bytes, a positive multiple of a line. ahead need not be mapped.
//
//go:noescape
func copyLines(dst, src *byte, n int, ahead uintptr)

// streamLines is copyLines with non-temporal stores, to a dst that is aligned to a line.
//
//go:noescape
func streamLines(dst, src *byte, n int, ahead uintptr)

// fence makes the non-temporal stores so far visible before any later store.
func fence()
