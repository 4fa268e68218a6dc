package main

import (
	"errors"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/sys"
)

// hugeFile returns a file in RAM of more than that size, in huge pages if the system has them to give.
func hugeFile(size int) (*os.File, error) {
	fd, err := unix.MemfdCreate("fio", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f, huge := os.NewFile(uintptr(fd), "fio's buffers"), sys.HugePageSize()
	size += 2*huge - size%huge
	if _, err := f.Write(make([]byte, size)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	memory, err := sys.Map(f, size, true, sys.Placement{})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	defer sys.Unmap(memory)
	if err := sys.Within(memory, huge).Collapse(); err != nil {
		log.Print("fio's buffers are in small pages: ", err)
	}
	return f, nil
}
