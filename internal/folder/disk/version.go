package disk

import (
	"encoding/binary"
	"io/fs"
)

// versionOf differs whenever the file was written to or replaced.
func versionOf(info fs.FileInfo) string {
	device, inode, changed := identity(info)
	return encodeVersion(info.Size(), info.ModTime().UnixNano(), device, inode, changed)
}

func encodeVersion(size, modified, device, inode, changed int64) string {
	version := make([]byte, 0, 5*binary.MaxVarintLen64)
	for _, n := range [...]int64{size, modified, device, inode, changed} {
		version = binary.AppendVarint(version, n)
	}
	return string(version)
}
