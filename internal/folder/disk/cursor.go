package disk

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/folder"
)

// maxOpenFolders bounds a cursor's descriptors in a deep tree.
const maxOpenFolders = 4

// A cursor keeps the latest entry's folder open, and some above it. An [os.Root] opens every folder
// along a path for each call, which would cost more than the work on a small file.
type cursor struct {
	root *os.Root
	// create makes missing folders.
	create bool

	// Each of open lies inside the one before it.
	open []openFolder
	// file is the folder fileOf, opened again for its descriptor.
	file   *os.File
	fileOf *os.Root
}

type openFolder struct {
	*os.Root
	// prefix is its path and a slash.
	prefix string
}

// at returns the entry's folder, valid until the next call, and its name there.
func (c *cursor) at(entry *folder.Entry) (*os.Root, string, error) {
	_, name := entry.Split()
	prefix, above := strings.TrimSuffix(entry.Path, name), openFolder{Root: c.root}
	for len(c.open) > 0 {
		last := len(c.open) - 1
		if strings.HasPrefix(prefix, c.open[last].prefix) {
			above = c.open[last]
			break
		}
		c.forget(last)
	}
	if prefix == above.prefix {
		return above.Root, name, nil
	}
	below := prefix[len(above.prefix) : len(prefix)-1]
	parent, err := above.OpenRoot(below)
	if c.create && errors.Is(err, fs.ErrNotExist) {
		if err = above.MkdirAll(below, 0o700); err == nil {
			parent, err = above.OpenRoot(below)
		}
	}
	if err != nil {
		return nil, "", err
	}
	if c.open = append(c.open, openFolder{parent, prefix}); len(c.open) > maxOpenFolders {
		c.forget(0)
	}
	return parent, name, nil
}

func (c *cursor) forget(i int) {
	c.open[i].Close()
	c.open = slices.Delete(c.open, i, i+1)
}

func (c *cursor) openFile(entry *folder.Entry, flag int) (*os.File, error) {
	parent, name, err := c.at(entry)
	if err != nil {
		return nil, err
	}
	return parent.OpenFile(name, flag|nonblocking, 0o600)
}

func (c *cursor) createWhole(entry *folder.Entry, data []byte) error {
	parent, name, err := c.at(entry)
	if err != nil {
		return err
	}
	if parent != c.fileOf {
		c.file.Close()
		if c.file, err = parent.OpenFile(".", os.O_RDONLY|nonblocking, 0); err != nil {
			return err
		}
		c.fileOf = parent
	}
	return createWhole(c.file, name, entry.Mode, data)
}

func (c *cursor) close() {
	c.file.Close()
	for len(c.open) > 0 {
		c.forget(0)
	}
}
