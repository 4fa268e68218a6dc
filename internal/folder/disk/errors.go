package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// describe names the file as the user knows it, in place of the path that the system call saw.
func describe(action, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("can't %s %q: %w", action, path, cause(err))
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return cause(pathErr.Err)
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
