package storagebench

import (
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/s3url"
)

// scratchPrefix starts the name of the folder or prefix that holds all that a benchmark makes.
const scratchPrefix = "ferry-bench-"

// A scratch is a new folder or prefix, for numbered files or objects.
type scratch interface {
	// path is the folder, or the prefix as a URL.
	path() string
	open(ctx context.Context, agent *ferry.Agent, number int, op ferry.Op) (*ferry.Region, error)
	// remove succeeds if there is nothing to remove.
	remove(ctx context.Context, number int) error
	// drain waits for what a failed transfer has left under way.
	drain() error
	// release follows the removals, and takes away the rest.
	release(ctx context.Context) error
}

// claim makes a scratch in a place, which is a folder or s3://bucket/prefix.
func claim(ctx context.Context, place string, w Workload) (scratch, error) {
	if s3url.Is(place) {
		return claimPrefix(ctx, place, w)
	}
	return claimFolder(place, w)
}
