package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/storagebench"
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
