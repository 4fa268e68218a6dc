package disk

import (
	"errors"
	"io/fs"
	"os"

	"github.com/ferry/ferry/internal/folder"
)

// A cursor keeps the latest entry's folder open. An [os.Root] opens every folder along a path for
// each call, which would cost more than the work on a small file.
type cursor struct {
	root *os.Root
	// create makes missing folders.
	create bool

	path string
	open *os.Root
}

// at returns the entry's folder, valid until the next call, and its name there.
func (c *cursor) at(entry *folder.Entry) (*os.Root, string, error) {
	parent, name := entry.Split()
	if c.open != nil && c.path == parent {
		return c.open, name, nil
	}
	c.close()
	open, err := c.root.OpenRoot(parent)
	if c.create && errors.Is(err, fs.ErrNotExist) {
		if err = c.root.MkdirAll(parent, 0o700); err == nil {
			open, err = c.root.OpenRoot(parent)
		}
	}
	c.path, c.open = parent, open
	return open, name, err
}

func (c *cursor) openFile(entry *folder.Entry, flag int) (*os.File, error) {
	parent, name, err := c.at(entry)
	if err != nil {
		return nil, err
	}
	return parent.OpenFile(name, flag|nonblocking, 0o600)
}

func (c *cursor) close() {
	if c.open != nil {
		c.open.Close()
		c.open = nil
	}
}
