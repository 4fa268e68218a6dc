package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/storagebench"
	"github.com/ferry/ferry/internal/sys"
)

// withMapping registers a new mapping of a set's only file, so that each turn pays for its page faults, as fio's does.
func withMapping(ctx context.Context, agent *ferry.Agent, set *storagebench.Set, use func(*ferry.Region) error) error {
	f, err := os.OpenFile(filepath.Join(set.Path(), "0"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	mapping, err := unix.Mmap(int(f.Fd()), 0, int(set.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	region, err := agent.Register(mapping, nil)
	if err == nil {
		err = errors.Join(use(region), region.Close(context.WithoutCancel(ctx)))
	}
	return errors.Join(err, unix.Munmap(mapping))
}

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
