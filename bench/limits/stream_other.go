//go:build linux && !amd64

package main

const canStream = false

func streamCopy(_, _ *byte, _ int) { panic("unreachable") }

func storeFence() {}
