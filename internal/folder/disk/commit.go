package disk

import (
	"context"
	"errors"
	"slices"

	"github.com/ferry/ferry/internal/folder"
)

// Commit implements [folder.Destination]. The data reaches the disk before any name does, so that
// no crash leaves a wrong file in place.
func (d *Destination) Commit(ctx context.Context) error {
	if err := d.stageFolders(ctx, len(d.manifest)); err != nil {
		return err
	}
	if err := d.syncer.barrier(); err != nil {
		return describe("sync", d.path, err)
	}
	// From here on it is quicker to finish than to leave a mixture of old and new.
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := d.moveIntoPlace(); err != nil {
		return err
	}
	err := d.partial.Close()
	d.partial = nil
	if err := errors.Join(err, d.root.RemoveAll(partialName)); err != nil {
		return describe("remove", partialName, err)
	}
	if err := d.settle(); err != nil {
		return err
	}
	return describe("sync", d.path, d.syncer.finish())
}

// moveIntoPlace renames each staged file, and each new folder with all that is in it.
func (d *Destination) moveIntoPlace() error {
	for i := 1; i < len(d.manifest); i++ {
		entry, it := &d.manifest[i], &d.items[i]
		if !it.staged || (entry.Kind == folder.Folder && it.placed) {
			continue
		}
		if parent, _ := entry.Split(); parent != "." {
			above, _ := d.manifest.Find(parent)
			if err := d.allow(parent, &d.items[above], 0o700); err != nil {
				return describe("write to", parent, err)
			}
		}
		if err := d.root.Rename(partialName+"/"+entry.Path, entry.Path); err != nil {
			return describe("put in place", entry.Path, err)
		}
		i = d.lastInside(i)
	}
	return nil
}

// settle gives the served modes to folders, and to files that were right already. It goes from the
// inside out, since a folder's mode may shut its owner out.
func (d *Destination) settle() error {
	inRoot := cursor{root: d.root}
	defer inRoot.close()
	for i, entry := range slices.Backward(d.manifest) {
		it := &d.items[i]
		if i == 0 || entry.Kind == folder.Omitted || (entry.Kind == folder.File && it.staged) {
			continue
		}
		parent, name, err := inRoot.at(&entry)
		if err == nil {
			err = d.syncer.after(parent, name, func() error {
				if it.placed && it.mode == entry.Mode {
					return nil
				}
				return parent.Chmod(name, entry.Mode)
			})
		}
		if err != nil {
			return describe("finish", entry.Path, err)
		}
	}
	return nil
}
