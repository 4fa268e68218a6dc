package disk

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// identity includes the time of the last change, which, unlike the mtime, no program can set back.
func identity(info fs.FileInfo) (device, inode, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return int64(stat.Dev), int64(stat.Ino), stat.Ctim.Nano()
}

const canSyncFileSystem = true

// syncFileSystem also reports every write that has failed there since f was opened.
func syncFileSystem(f *os.File) error { return unix.Syncfs(int(f.Fd())) }

// startWriteback lets the disk work while more data arrives. The later sync reports any error.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
