//go:build (amd64 || arm64) && !purego

package memcopy

// copySteps runs count steps, at least one. During each it fetches as many bytes from the source of
// the matching step in ahead, which need not be mapped.
//
//go:noescape
func copySteps(steps, ahead *step, count int)

// streamSteps is copySteps with non-temporal stores, to destinations that are aligned to a line.
//
//go:noescape
func streamSteps(steps, ahead *step, count int)

// fetchEdges starts fetching the lines of count edges, at least one, in a loop so short that their
// page walks overlap.
//
//go:noescape
func fetchEdges(edges *edge, count int)

// fence makes the non-temporal stores so far visible before any later store.
func fence()

// prefetch starts fetching a line, which need not be mapped.
func prefetch(address uintptr)

// Claim starts fetching a line for writing, which need not be mapped.
func Claim(address uintptr)
