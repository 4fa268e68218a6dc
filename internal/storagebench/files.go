package storagebench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/file"
)

type files struct {
	dir string
	Workload
}

func claimFolder(parent string, w Workload) (scratch, error) {
	// MkdirTemp would take an empty name for the system's temporary folder.
	if info, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%q is neither a folder that exists nor s3://bucket/prefix", parent)
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, fmt.Errorf("make a folder in %q: %w", parent, cmp.Or(errors.Unwrap(err), err))
	}
	return files{dir, w}, nil
}

func (f files) path() string { return f.dir }

// name can't use [filepath.Join], which drops "link/.." where the system follows the link.
func (f files) name(number int) string {
	return f.dir + string(filepath.Separator) + strconv.Itoa(number)
}

func (f files) open(_ context.Context, agent *ferry.Agent, number int, op ferry.Op) (*ferry.Region, error) {
	return file.Open(agent, f.name(number), &file.Options{
		Size: int64(f.Size), Create: op == ferry.Write, Direct: f.Direct, NoIOUring: f.NoIOUring, Durable: f.Durable, Depth: f.Depth,
	})
}

func (f files) remove(_ context.Context, number int) error {
	if err := os.Remove(f.name(number)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f files) drain() error { return nil }

func (f files) release(context.Context) error { return os.Remove(f.dir) }
