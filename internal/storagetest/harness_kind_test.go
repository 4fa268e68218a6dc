package storagetest

import (
	"context"
	"runtime"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage"
	"github.com/ferry/ferry/storage/file"
)

// A shelf is an empty folder or prefix. put, get and lose go around ferry.
type shelf interface {
	put(name string, content []byte)
	get(name string) []byte
	// lose takes away what an open region needs, and says how transfers should then fail.
	lose(name string) (cause string, kind error)
	open(agent *ferry.Agent, name string, opts options) (*ferry.Region, error)
	stat(ctx context.Context, names []string) ([]storage.Info, error)
}

// options are those that all kinds have. With a size, what is opened need not exist yet.
type options struct {
	region ferry.RegionOptions
	size   int64
	depth  int
	// anyLength is for objects.
	anyLength bool
}

type kind struct {
	name string
	// prepare starts what outlasts the test, and so comes before the check for leaks.
	prepare  func(*testing.T)
	newShelf func(*testing.T) shelf
	// whole says that a WRITE replaces everything or nothing.
	whole bool
}

var buffered = fileKind("buffered", file.Options{}, false)

func kinds() []kind {
	all := []kind{buffered, fileKind("durable", file.Options{Durable: true}, false), fileKind("descriptor", file.Options{}, true)}
	if runtime.GOOS == "linux" {
		all = append(all, fileKind("direct", file.Options{Direct: true}, false),
			fileKind("direct-threads", file.Options{Direct: true, NoIOUring: true}, false))
	}
	for _, p := range providers {
		all = append(all, p.kind())
	}
	return all
}
