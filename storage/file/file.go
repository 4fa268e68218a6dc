// Package file makes regions of files, for either side of a transfer.
//
// A region holds no descriptor between runs, so a program may keep many more regions than it may
// open files. A WRITE past the file's end grows it. docs/files.md is the manual.
package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

const defaultDepth = 16

// Options describe a file's region. nil means the defaults.
type Options struct {
	_ struct{}

	// Region gives the name and the rights. Its options about memory don't apply.
	Region ferry.RegionOptions
	// Size is the key's size, and so a limit on offsets. Zero means the file's present size, so a
	// file that is to grow needs one.
	Size int64
	// Create makes an empty file if there is none. It never truncates one.
	Create bool
	// Direct bypasses the page cache, with O_DIRECT. Offsets, lengths and memory may have any
	// alignment. It is [ferry.ErrInvalid] outside Linux, and on a file system that refuses it.
	Direct bool
	// NoIOUring keeps direct I/O from trying io_uring, as for a seccomp filter that kills for it. One
	// that merely refuses it needs no option: see [CheckIOUring].
	NoIOUring bool
	// Durable puts a WRITE on disk before it succeeds; with Create, the file's name too.
	Durable bool
	// Depth is how many reads or writes a run has in flight. The default is 16, and the limit 256.
	Depth int
}

func (o *Options) check(agent *ferry.Agent, name string) error {
	switch {
	case agent == nil:
		return fault.New(ferry.ErrInvalid, "the agent for %q is nil", name)
	case o.Size < 0:
		return fault.New(ferry.ErrInvalid, "size %d for %q is negative", o.Size, name)
	case o.Depth < 0:
		return fault.New(ferry.ErrInvalid, "depth %d for %q is negative", o.Depth, name)
	case o.Depth > wire.MaxDepth:
		return fault.New(ferry.ErrLimit, "depth %d for %q is more than %d", o.Depth, name, wire.MaxDepth)
	case o.Direct && runtime.GOOS != "linux":
		return fault.New(ferry.ErrInvalid, "direct I/O on %q needs Linux", name)
	}
	return nil
}

// Open makes a region of the regular file at path, or on Linux of the block device. Each run finds
// the file by its path anew.
//
// Its errors and those of transfers name the file and wrap the system's error. A missing file is
// [ferry.ErrNotFound], a lack of rights [ferry.ErrPermission], and a full disk or a lack of
// descriptors [ferry.ErrLimit]. A READ past the file's present end is [ferry.ErrOutOfRange], and
// moves nothing.
func Open(agent *ferry.Agent, path string, opts *Options) (*ferry.Region, error) {
	opts = cmp.Or(opts, &Options{})
	if path == "" {
		return nil, openError(errEmptyPath)
	}
	if err := opts.check(agent, path); err != nil {
		return nil, openError(err)
	}
	whole, err := absolute(path)
	if err != nil {
		return nil, openError(failure("find", path, err))
	}
	created := false
	if opts.Create {
		if created, err = create(whole); err != nil {
			return nil, openError(failure("create", whole, err))
		}
	}
	region, err := newStore(named(whole), opts).register(agent, opts)
	if err != nil && created {
		err = errors.Join(err, os.Remove(whole))
	}
	return region, err
}

// FromFile is [Open] for a file that is already open, and may have no name any more.
//
// f stays the caller's, to be closed after the region; closed earlier, it fails transfers with
// [ferry.ErrStale]. Its position and flags are never changed. Transfers have only the rights that f
// has. O_APPEND is ignored, O_DIRECT implies Options.Direct, and Options.Create is
// [ferry.ErrInvalid].
func FromFile(agent *ferry.Agent, f *os.File, opts *Options) (*ferry.Region, error) {
	opts = cmp.Or(opts, &Options{})
	if f == nil {
		return nil, openError(fault.New(ferry.ErrInvalid, "the file is nil"))
	}
	if err := opts.check(agent, f.Name()); err != nil {
		return nil, openError(err)
	}
	if opts.Create {
		return nil, openError(fault.New(ferry.ErrInvalid, "Create needs a path, and %q is a descriptor", f.Name()))
	}
	mode, err := modeOf(f)
	if err != nil {
		return nil, openError(failure("examine", f.Name(), err))
	}
	s := newStore(lent{f}, opts)
	s.direct = s.direct || mode.direct
	return s.register(agent, opts)
}

func create(path string) (created bool, err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, f.Close()
}

// absolute makes the path outlast a change of the working folder. Outside Windows it can't use
// [filepath.Abs], which drops "link/.." where the system follows the link.
func absolute(path string) (string, error) {
	if runtime.GOOS == "windows" {
		return filepath.Abs(path)
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	working, err := os.Getwd()
	return working + "/" + path, err
}
