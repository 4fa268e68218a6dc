//go:build !linux

package disk

import (
	"errors"
	"io/fs"
	"os"
)

func identity(fs.FileInfo) (device, inode, changed int64) { return 0, 0, 0 }

const canSyncFileSystem = false

func syncFileSystem(*os.File) error { return errors.ErrUnsupported }

func startWriteback(*os.File, int64, int64) {}

func preallocate(*os.File, int64, int64) {}

func writeDirect(*os.File, []byte, int64) int { return 0 }
