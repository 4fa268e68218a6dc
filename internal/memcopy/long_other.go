//go:build !amd64 || purego

package memcopy

const hasLongKernels = false

func copyLongSteps(_, _ *step, _ int)   {}
func streamLongSteps(_, _ *step, _ int) {}
