package disk

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/folder"
)

const (
	// clockTick is more than the step of the clock with which a kernel stamps files.
	clockTick = 20 * time.Millisecond
	// walksAtOnce hide a network file system's round trips too.
	walksAtOnce = 4
)

// A listing is what the walks of one List share.
type listing struct {
	source             *Source
	walks              *errgroup.Group
	entries, pathBytes atomic.Int64
	justWritten        atomic.Bool
}

// A branch is a folder that another walk has taken. Its entries belong at that index.
type branch struct {
	at   int
	walk *walk
}

// List implements [folder.Source].
func (s *Source) List(ctx context.Context) (folder.Manifest, error) {
	top, err := os.Stat(s.top)
	if err != nil {
		return nil, describe("list", ".", err)
	}
	walks, ctx := errgroup.WithContext(ctx)
	walks.SetLimit(walksAtOnce)
	w := &walk{listing: &listing{source: s, walks: walks}, ancestors: foldersAbove(s.top, top)}
	walks.Go(func() error { return w.addFolder(ctx, ".", top) })
	if err := walks.Wait(); err != nil {
		return nil, err
	}
	manifest := w.appendTo(make(folder.Manifest, 0, w.entries.Load()))
	if manifest[0].Kind == folder.Omitted {
		return nil, describe("list", ".", errors.New(manifest[0].Reason))
	}
	// A second write within one tick leaves a file's version as it was, so nothing is read until
	// the tick of the latest write is over.
	if w.justWritten.Load() {
		time.Sleep(clockTick)
	}
	return manifest, nil
}

// branchOff gives a folder to a new walk, if there is room for one.
func (w *walk) branchOff(ctx context.Context, path string, info os.FileInfo) (taken bool) {
	other := &walk{listing: w.listing, ancestors: slices.Clone(w.ancestors)}
	if taken = w.walks.TryGo(func() error { return other.addFolder(ctx, path, info) }); taken {
		w.branches = append(w.branches, branch{len(w.manifest), other})
	}
	return taken
}

// appendTo adds the walk's entries and its branches', in order.
func (w *walk) appendTo(whole folder.Manifest) folder.Manifest {
	from := 0
	for _, b := range w.branches {
		whole, from = b.walk.appendTo(append(whole, w.manifest[from:b.at]...)), b.at
	}
	return append(whole, w.manifest[from:]...)
}
