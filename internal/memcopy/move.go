//go:build !race

package memcopy

func move(dst, src []byte) { copy(dst, src) }
