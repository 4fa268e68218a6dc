package file

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/storage"
)

// statDepth hides the round trips of a network file system.
const statDepth = 16

// Stat says of each path, in order, whether there is a file and how large it is. It follows links,
// and opens no regular file. A path that [Open] would refuse for another reason than that it is
// missing, such as a folder's, has an Err of its own. Stat itself fails only for its context.
func Stat(ctx context.Context, paths []string) ([]storage.Info, error) {
	if ctx == nil {
		return nil, statError(fault.ErrNilContext)
	}
	// A stalled file system may keep the workers past the return.
	paths = slices.Clone(paths)
	infos := make([]storage.Info, len(paths))
	err := await(ctx, func() error {
		var next atomic.Int64
		var workers sync.WaitGroup
		for range min(len(paths), statDepth) {
			workers.Go(func() {
				for i := int(next.Add(1) - 1); i < len(paths) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
					infos[i] = statOne(paths[i])
				}
			})
		}
		workers.Wait()
		return ctx.Err()
	})
	if err != nil {
		return nil, statError(err)
	}
	return infos, nil
}

func statOne(path string) storage.Info {
	if path == "" {
		return storage.Info{Err: statError(errEmptyPath)}
	}
	switch size, err := named(path).size(); {
	case err == nil:
		return storage.Info{Exists: true, Size: size}
	case errors.Is(err, ferry.ErrNotFound):
		return storage.Info{}
	default:
		return storage.Info{Err: statError(err)}
	}
}

func statError(cause error) error { return &ferry.Error{Op: "stat files", Block: -1, Err: cause} }
