package storagetest

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage"
	"github.com/ferry/ferry/storage/file"
)

func fileKind(name string, base file.Options, byDescriptor bool) kind {
	return kind{name: name, prepare: func(*testing.T) {}, newShelf: func(t *testing.T) shelf {
		f := &folder{t: t, dir: t.TempDir(), base: base}
		if byDescriptor {
			f.lent = map[string]*os.File{}
		}
		return f
	}}
}

type folder struct {
	t    *testing.T
	dir  string
	base file.Options
	// lent is nil if files are opened by path.
	lent map[string]*os.File
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) put(name string, content []byte) {
	testkit.Must(f.t, os.WriteFile(f.path(name), content, 0o644))
}

func (f *folder) get(name string) []byte {
	content, err := os.ReadFile(f.path(name))
	testkit.Must(f.t, err)
	return content
}

func (f *folder) lose(name string) (cause string, kind error) {
	if f.lent != nil {
		testkit.Must(f.t, f.lent[name].Close())
		return "closed", ferry.ErrStale
	}
	testkit.Must(f.t, os.Remove(f.path(name)))
	if runtime.GOOS == "windows" {
		return "cannot find", ferry.ErrNotFound
	}
	return "no such file", ferry.ErrNotFound
}

func (f *folder) open(agent *ferry.Agent, name string, o options) (*ferry.Region, error) {
	opts := f.base
	opts.Region, opts.Size, opts.Depth = o.region, o.size, o.depth
	if f.lent == nil {
		opts.Create = o.size > 0
		return file.Open(agent, f.path(name), &opts)
	}
	if f.lent[name] == nil {
		opened, err := os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE, 0o644)
		testkit.Must(f.t, err)
		f.t.Cleanup(func() { opened.Close() })
		f.lent[name] = opened
	}
	return file.FromFile(agent, f.lent[name], &opts)
}

func (f *folder) stat(ctx context.Context, names []string) ([]storage.Info, error) {
	var paths []string
	for _, name := range names {
		paths = append(paths, f.path(name))
	}
	return file.Stat(ctx, paths)
}
