package kvbench

import "golang.org/x/sys/unix"

const privateMemoryIsLazy = true

func mapPrivate(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // a hint
	}
	return memory, err
}

func unmapPrivate(memory []byte) error { return unix.Munmap(memory) }
