package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/ferry/ferry/internal/folder"
)

// survey finds what is in place already, and refuses to go on if a pull would have to destroy
// anything but a file or a link that has a served file's name.
func (d *Destination) survey(ctx context.Context) error {
	inRoot := cursor{root: d.root}
	defer inRoot.close()
	d.items[0].placed = true
	for i := 1; i < len(d.manifest); i++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		entry, it := &d.manifest[i], &d.items[i]
		if entry.Kind == folder.Omitted {
			continue
		}
		if err := d.inspect(&inRoot, entry, it); err != nil {
			return describe("create", entry.Path, err)
		}
		if !it.placed {
			i = d.lastInside(i)
		}
	}
	return nil
}

// lastInside returns the index of the last entry inside entry i, or i if there is none.
func (d *Destination) lastInside(i int) int {
	if d.manifest[i].Kind != folder.Folder {
		return i
	}
	prefix := d.manifest[i].Path + "/"
	for i+1 < len(d.manifest) && strings.HasPrefix(d.manifest[i+1].Path, prefix) {
		i++
	}
	return i
}

func (d *Destination) inspect(inRoot *cursor, entry *folder.Entry, it *item) error {
	parent, name, err := inRoot.at(entry)
	if err != nil {
		return err
	}
	info, err := parent.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	found := info.Mode()
	switch {
	case entry.Kind == folder.Folder && found.IsDir():
		it.placed, it.mode = true, keptBits(found)
		return d.allow(entry.Path, it, 0o500)
	case entry.Kind == folder.File && found.IsRegular():
		it.placed, it.mode = true, found
		it.basis, it.basisSize = d.root, info.Size()
		// A new mode would also show through a hard link, which may lie outside.
		it.reusable = info.Size() == entry.Size && (found == entry.Mode || !hasOtherNames(info))
		return nil
	case entry.Kind == folder.File && found&fs.ModeSymlink != 0:
		// The rename replaces the link, and leaves its target alone.
		return nil
	}
	return fmt.Errorf("%s is in the way", kindOf(found))
}

// allow gives the owner rights to a folder that is in place. Commit sets the served mode later.
func (d *Destination) allow(path string, it *item, rights fs.FileMode) error {
	if it.mode&rights == rights {
		return nil
	}
	it.mode |= rights
	return d.root.Chmod(path, it.mode)
}

func kindOf(mode fs.FileMode) string {
	switch {
	case mode.IsDir():
		return "a folder"
	case mode.IsRegular():
		return "a file"
	case mode&fs.ModeSymlink != 0:
		return "a link"
	}
	return "a device, pipe or socket"
}
