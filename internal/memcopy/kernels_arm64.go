//go:build !purego

package memcopy

const hasKernels = true
