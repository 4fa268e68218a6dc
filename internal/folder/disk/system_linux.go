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

// writeDirect writes the whole pages of data with O_DIRECT, and returns how many bytes that was. If the
// file system refuses or fails, a plain write of the rest will succeed or name the cause.
func writeDirect(f *os.File, data []byte, offset int64) int {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_DIRECT); err != nil {
		return 0
	}
	defer unix.FcntlInt(f.Fd(), unix.F_SETFL, 0) //nolint:errcheck // or the plain write fails
	n, _ := f.WriteAt(data[:len(data)-len(data)%os.Getpagesize()], offset)
	return n
}

// preallocate lets direct writes run side by side, where those that grow a file take turns.
func preallocate(f *os.File, offset, length int64) {
	_ = unix.Fallocate(int(f.Fd()), 0, offset, length)
}
