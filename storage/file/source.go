package file

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
)

// A source is where a region gets its descriptors.
type source interface {
	name() string
	size() (int64, error)
	open(op ferry.Op, direct bool) (descriptor, error)
	// holds fails if the region no longer leads to that file.
	holds(file fs.FileInfo) error
}

// A descriptor is an open file that may be someone else's.
type descriptor struct {
	*os.File
	borrowed, direct bool
}

func (d descriptor) release() error {
	if d.File == nil || d.borrowed {
		return nil
	}
	return d.Close()
}

// mode is what a descriptor was opened for.
type mode struct{ reads, writes, appends, direct bool }

// named is a file that is found by its path.
type named string

func (n named) name() string { return string(n) }

func (n named) size() (int64, error) {
	info, err := os.Stat(n.name())
	if err != nil {
		return 0, failure("stat", n.name(), err)
	}
	if !isBlockDevice(info) {
		return sizeOf(nil, info, n.name())
	}
	d, err := n.open(ferry.Read, false)
	if err != nil {
		return 0, err
	}
	defer d.Close()
	return sizeOf(d.File, info, n.name())
}

func (n named) open(op ferry.Op, direct bool) (descriptor, error) {
	return openPath(n.name(), n.name(), op, direct)
}

func (n named) holds(file fs.FileInfo) error {
	now, err := os.Stat(n.name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, file) {
		return replaced(n.name())
	}
	return failure("stat", n.name(), err)
}

// lent is a file that the caller has opened.
type lent struct{ file *os.File }

func (l lent) name() string { return l.file.Name() }

func (l lent) size() (int64, error) {
	info, err := l.file.Stat()
	if err != nil {
		return 0, failure("stat", l.name(), err)
	}
	return sizeOf(l.file, info, l.name())
}

// open gives the caller's descriptor if its flags suit. They are shared with every duplicate, so
// other flags take opening the file again.
func (l lent) open(op ferry.Op, direct bool) (d descriptor, err error) {
	mode, err := modeOf(l.file)
	switch {
	case err != nil:
		return d, failure("examine", l.name(), err)
	case op == ferry.Read && !mode.reads:
		return d, fault.New(ferry.ErrPermission, "%q is not open for reading", l.name())
	case op == ferry.Write && !mode.writes:
		return d, fault.New(ferry.ErrPermission, "%q is not open for writing", l.name())
	case mode.direct == direct && (op == ferry.Read || !mode.appends):
		return descriptor{File: l.file, borrowed: true, direct: direct}, nil
	}
	return reopen(l.file, op, direct)
}

func (lent) holds(fs.FileInfo) error { return nil }

func openPath(path, name string, op ferry.Op, direct bool) (descriptor, error) {
	// O_NONBLOCK, lest a named pipe that took the file's place block for ever.
	flag := os.O_RDONLY | syscall.O_NONBLOCK
	if op == ferry.Write {
		flag = os.O_WRONLY | syscall.O_NONBLOCK
	}
	if direct {
		flag |= directFlag
	}
	f, err := os.OpenFile(path, flag, 0)
	if direct && errors.Is(err, syscall.EINVAL) {
		return descriptor{}, noDirect(name)
	}
	return descriptor{File: f, direct: direct}, failure("open", name, err)
}

// sizeOf also refuses what can't be a region. It uses f only for a block device.
func sizeOf(f *os.File, info fs.FileInfo, name string) (int64, error) {
	switch {
	case info.Mode().IsRegular():
		return info.Size(), nil
	case isBlockDevice(info):
		size, err := deviceSize(f)
		return size, failure("measure", name, err)
	}
	return 0, notRegular(name)
}
