//go:build !purego

package memcopy

import "golang.org/x/sys/cpu"

var hasKernels = cpu.X86.HasAVX2
