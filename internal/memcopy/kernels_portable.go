//go:build !(amd64 || arm64) || purego

package memcopy

// Without kernels the queue copies each block at once, and never has a step to run.
const hasKernels = false

func copySteps(_, _ *step, _ int)   {}
func streamSteps(_, _ *step, _ int) {}
func fetchEdges(*edge, int)         {}
func fence()                        {}
func prefetch(uintptr)              {}

// Claim is a hint that this build does without.
func Claim(uintptr) {}
