// Package disk has the source and the destination for a folder of a file system.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/ferry/ferry/internal/folder"
)

// nonblocking keeps an open from waiting on a named pipe that has taken a file's place. It also
// saves package os the calls with which it would set the flag and clear it again.
const nonblocking = syscall.O_NONBLOCK

// A Source reads a folder. It follows links, also out of the folder.
type Source struct{ top string }

// NewSource checks that path is a folder that can be read, without listing it.
func NewSource(path string) (*Source, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|nonblocking, 0)
	if err != nil {
		return nil, describe("serve", path, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return nil, describe("serve", path, err)
	} else if !info.IsDir() {
		return nil, describe("serve", path, errors.New("not a folder"))
	}
	return &Source{top: path}, nil
}

// locate doesn't clean the path, since "link/.." means what the system makes of it.
func (s *Source) locate(path string) string { return s.top + string(os.PathSeparator) + path }

// Read implements [folder.Source].
func (s *Source) Read(ctx context.Context, listed folder.Manifest, parts []folder.Part) error {
	for _, part := range parts {
		if err := ctx.Err(); err != nil {
			return err
		}
		entry := &listed[part.File]
		if err := s.read(entry, part); errors.Is(err, errChanged) || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%q changed while it was being served", entry.Path)
		} else if err != nil {
			return describe("read", entry.Path, err)
		}
	}
	return nil
}

var errChanged = errors.New("changed")

// read looks at the version after the data, so that it also sees a write that came during the read.
func (s *Source) read(entry *folder.Entry, part folder.Part) error {
	version, err := readRange(s.locate(entry.Path), part.Data, part.Offset)
	if version != "" && version != entry.Version || errors.Is(err, io.EOF) {
		return errChanged
	}
	return err
}
