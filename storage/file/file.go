// Package file makes regions of files, for either side of a transfer.
//
// A region holds no descriptor between runs, so a program may keep many more regions than it may
// open files. Each run finds the file by its path anew. A WRITE past the file's end grows it, and
// succeeds when later reads see the data, which may not be on disk by then.
package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ferry/ferry"
)

// Options describe a file's region. nil means the defaults.
type Options struct {
	_ struct{}

	// Region gives the name and the rights. Its options about memory don't apply.
	Region ferry.RegionOptions
	// Size is the key's size, and so a limit on offsets. Zero means the file's present size.
	Size int64
	// Create makes an empty file if there is none. It never truncates one.
	Create bool
}

// Open makes a region of the regular file at path.
//
// Its errors and those of transfers name the file and wrap the system's error. A missing file is
// [ferry.ErrNotFound], a lack of rights [ferry.ErrPermission], and a full disk or a lack of
// descriptors [ferry.ErrLimit]. A READ past the file's present end is [ferry.ErrOutOfRange], and
// moves nothing.
func Open(agent *ferry.Agent, path string, opts *Options) (*ferry.Region, error) {
	opts = cmp.Or(opts, &Options{})
	if agent == nil || path == "" {
		return nil, openError(fmt.Errorf("%w: an agent and a path are needed", ferry.ErrInvalid))
	}
	if opts.Size < 0 {
		return nil, openError(fmt.Errorf("%w: size %d for %s is negative", ferry.ErrInvalid, opts.Size, path))
	}
	path, err := absolute(path)
	if err != nil {
		return nil, openError(classify(err))
	}
	created := false
	if opts.Create {
		if created, err = create(path); err != nil {
			return nil, openError(classify(err))
		}
	}
	region, err := register(agent, path, opts)
	if err != nil && created {
		err = errors.Join(err, os.Remove(path))
	}
	return region, err
}

func register(agent *ferry.Agent, path string, opts *Options) (*ferry.Region, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, openError(classify(err))
	}
	if !info.Mode().IsRegular() {
		return nil, openError(notRegular(path))
	}
	return agent.RegisterStore(store{path}, cmp.Or(opts.Size, info.Size()), &opts.Region)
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
