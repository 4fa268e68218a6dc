//go:build linux

package main

import "golang.org/x/sys/cpu"

var canStream = cpu.X86.HasAVX2

// streamCopy copies n bytes, a multiple of 128, to an aligned dst without filling the cache.
func streamCopy(dst, src *byte, n int)

func storeFence()
