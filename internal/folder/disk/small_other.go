//go:build !linux

package disk

import (
	"errors"
	"io/fs"
	"os"
)

// createWhole is never called here, where each file is synced by itself.
func createWhole(*os.File, string, fs.FileMode, []byte) error { return errors.ErrUnsupported }

func readRange(path string, data []byte, offset int64) (version string, _ error) {
	f, err := os.OpenFile(path, os.O_RDONLY|nonblocking, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	_, readErr := f.ReadAt(data, offset)
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	return versionOf(info), readErr
}
