//go:build !linux

package storagebench

func mostMemory() int64 { return 64 << 30 }
