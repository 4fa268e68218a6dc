//go:build !linux

package kvbench

const privateMemoryIsLazy = false

func mapPrivate(size int) ([]byte, error) { return make([]byte, size), nil }

// unmapPrivate leaves the memory to the collector.
func unmapPrivate([]byte) error { return nil }
