package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/folder"
)

// A walk lists a folder and what is in it, but for its branches.
type walk struct {
	*listing
	manifest  folder.Manifest
	branches  []branch
	ancestors []fs.FileInfo
}

func (w *walk) add(entry folder.Entry) error {
	if w.entries.Add(1) > folder.MaxEntries || w.pathBytes.Add(int64(len(entry.Path)+len(entry.Reason))) > folder.MaxPathBytes {
		return folder.ErrTooLarge
	}
	w.manifest = append(w.manifest, entry)
	return nil
}

func (w *walk) omit(path, reason string) error {
	return w.add(folder.Entry{Path: path, Kind: folder.Omitted, Reason: reason})
}

func (w *walk) visit(ctx context.Context, path string, info fs.FileInfo) error {
	if folder.IsReserved(path) {
		return w.omit(path, "the name is kept for an unfinished pull")
	}
	if len(path) > folder.MaxPath {
		return w.omit(path, fmt.Sprintf("the path is longer than %d bytes", folder.MaxPath))
	}
	if info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		var err error
		if info, err = os.Stat(w.source.locate(path)); err != nil {
			return w.omit(path, "a link that can't be followed: "+cause(err).Error())
		}
		if info.IsDir() {
			return w.addLinkedFolder(ctx, path, info)
		}
	}
	switch {
	case info.IsDir() && w.branchOff(ctx, path, info):
		return nil
	case info.IsDir():
		return w.addFolder(ctx, path, info)
	case info.Mode().IsRegular():
		return w.addFile(path, info)
	}
	return w.omit(path, "a device, pipe or socket")
}

func (w *walk) addFile(path string, info fs.FileInfo) error {
	// Only the doubtful files are tried: those that not all may read, and those whose paths near
	// the shortest limit of any system.
	if info.Mode()&0o444 != 0o444 || len(w.source.top)+len(path) > 1000 {
		f, err := os.OpenFile(w.source.locate(path), os.O_RDONLY|nonblocking, 0)
		if err != nil {
			return w.omit(path, cause(err).Error())
		}
		f.Close()
	}
	if time.Since(info.ModTime()).Abs() < clockTick {
		w.justWritten.Store(true)
	}
	return w.add(folder.Entry{
		Path: path, Kind: folder.File, Mode: info.Mode().Perm(), Size: info.Size(), Version: versionOf(info),
	})
}

func (w *walk) addLinkedFolder(ctx context.Context, path string, info fs.FileInfo) error {
	depth := len(w.ancestors)
	w.ancestors = append(w.ancestors, foldersAbove(w.source.locate(path), info)...)
	err := w.addFolder(ctx, path, info)
	w.ancestors = w.ancestors[:depth]
	return err
}

// foldersAbove returns the folders that really contain one. A link to any of them, such as ".." or
// "/", would serve all of the neighbours before the walk came round to a folder that it knows.
func foldersAbove(location string, info fs.FileInfo) (above []fs.FileInfo) {
	for len(location) < folder.MaxPath {
		location += string(os.PathSeparator) + ".."
		parent, err := os.Stat(location)
		if err != nil || os.SameFile(parent, info) {
			break
		}
		above, info = append(above, parent), parent
	}
	return above
}

func (w *walk) addFolder(ctx context.Context, path string, info fs.FileInfo) error {
	if slices.ContainsFunc(w.ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return w.omit(path, "a link to a folder that contains it")
	}
	children, err := readFolder(ctx, w.source.locate(path))
	if ctx.Err() != nil || errors.Is(err, folder.ErrTooLarge) {
		return cmp.Or(ctx.Err(), err)
	} else if err != nil {
		return w.omit(path, cause(err).Error())
	}
	if err := w.add(folder.Entry{Path: path, Kind: folder.Folder, Mode: keptBits(info.Mode())}); err != nil {
		return err
	}
	w.ancestors = append(w.ancestors, info)
	for _, child := range children {
		if err := w.visit(ctx, folder.Join(path, child.Name()), child); err != nil {
			return err
		}
	}
	w.ancestors = w.ancestors[:len(w.ancestors)-1]
	return nil
}

func readFolder(ctx context.Context, location string) ([]fs.FileInfo, error) {
	f, err := os.OpenFile(location, os.O_RDONLY|nonblocking, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var children []fs.FileInfo
	for ctx.Err() == nil {
		some, err := f.Readdir(4096)
		if children = append(children, some...); len(children) > folder.MaxEntries {
			return nil, folder.ErrTooLarge
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(children, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return children, nil
}

// keptBits returns what a manifest says of a mode.
func keptBits(mode fs.FileMode) fs.FileMode { return mode & (fs.ModePerm | fs.ModeSticky) }
