//go:build !(amd64 || arm64) || purego

package memcopy

func block(dst, src []byte, _ uintptr, _ Mode) { move(dst, src) }

func fence() {}
