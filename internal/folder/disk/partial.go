package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ferry/ferry/internal/folder"
)

func (d *Destination) openPartial() error {
	if err := d.root.Mkdir(partialName, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := d.root.Lstat(partialName)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is in the way", kindOf(info.Mode()))
	}
	d.partial, err = d.root.OpenRoot(partialName)
	return err
}

// adoptFolder takes over what an earlier pull has staged. It removes what this manifest doesn't
// list, which would otherwise move into place with its folder.
func (d *Destination) adoptFolder(ctx context.Context, path string) error {
	f, err := d.partial.Open(path)
	if err != nil {
		return describe("resume", path, err)
	}
	children, err := f.Readdir(-1)
	f.Close()
	if err != nil {
		return describe("resume", path, err)
	}
	for _, child := range children {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := d.adopt(ctx, folder.Join(path, child.Name()), child); err != nil {
			return err
		}
	}
	return nil
}

func (d *Destination) adopt(ctx context.Context, path string, info fs.FileInfo) error {
	i, listed := d.manifest.Find(path)
	switch {
	case listed && d.manifest[i].Kind == folder.Folder && info.IsDir():
		d.items[i].staged = true
		return d.adoptFolder(ctx, path)
	// A write would also show through a hard link, such as "cp -al" makes, which may lie outside.
	case listed && d.manifest[i].Kind == folder.File && info.Mode().IsRegular() && !hasOtherNames(info):
		it := &d.items[i]
		it.staged, it.basis, it.basisSize = true, d.partial, info.Size()
		// A finished file has its served mode.
		if info.Mode()&0o600 != 0o600 {
			return describe("resume", path, d.partial.Chmod(path, 0o600))
		}
		return nil
	}
	return describe("discard the partial", path, d.partial.RemoveAll(path))
}

// stageFolders makes the new folders among that many entries. They stay private and writable until they are in place.
func (d *Destination) stageFolders(ctx context.Context, entries int) error {
	d.staging.Lock()
	defer d.staging.Unlock()
	inPartial := cursor{root: d.partial, create: true}
	defer inPartial.close()
	for ; d.stagedUpTo < entries; d.stagedUpTo++ {
		entry, it := &d.manifest[d.stagedUpTo], &d.items[d.stagedUpTo]
		if entry.Kind != folder.Folder || it.placed || it.staged {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		parent, name, err := inPartial.at(entry)
		if err == nil {
			err = parent.Mkdir(name, 0o700)
		}
		if err != nil {
			return describe("create", entry.Path, err)
		}
		it.staged = true
	}
	return nil
}
