package sys

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Foreign returns memory that another language has given by its address.
func Foreign(address uintptr, length int) []byte {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), length)
}

// CopyForeign returns a copy of a descriptor that another language owns, named after its file.
func CopyForeign(fd int) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("descriptor %d: %w", fd, err)
	}
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", copied))
	if err != nil {
		name = fmt.Sprint("descriptor ", fd)
	}
	return os.NewFile(uintptr(copied), name), nil
}

// RawMode returns a file's st_mode.
func RawMode(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Mode }
