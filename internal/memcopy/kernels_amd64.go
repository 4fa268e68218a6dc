//go:build !purego

package memcopy

import "golang.org/x/sys/cpu"

var (
	hasKernels = cpu.X86.HasAVX2
	// hasLongKernels is for Intel's cores from Ice Lake on, where those gain a tenth.
	hasLongKernels = hasKernels && isIntelWithFastMoves()
)

// isIntelWithFastMoves asks what package cpu doesn't say. AVX2 implies that leaf 7 exists.
func isIntelWithFastMoves() bool {
	const genu, fastShortRepMov = 0x756e6547, 1 << 4
	vendor, _ := cpuid(0)
	_, features := cpuid(7)
	return vendor == genu && features&fastShortRepMov != 0
}

func cpuid(leaf uint32) (ebx, edx uint32)

// copyLongSteps is copySteps by rep movsb, which needn't read the lines that it overwrites.
//
//go:noescape
func copyLongSteps(steps, ahead *step, count int)

// streamLongSteps is streamSteps, but fetches only as far as the second-level cache.
//
//go:noescape
func streamLongSteps(steps, ahead *step, count int)
