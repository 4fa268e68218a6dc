package disk

import (
	"cmp"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/sys"
)

// An os.File adds allocations and a system call to each small file, so these two do without.

// createWhole writes a new file into a folder. O_EXCL follows no link.
func createWhole(in *os.File, name string, mode fs.FileMode, data []byte) (err error) {
	fd, err := sys.Retried(func() (int, error) {
		return unix.Openat(int(in.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode))
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, unix.Close(fd)) }()
	for len(data) > 0 {
		n, err := sys.Retried(func() (int, error) { return unix.Write(fd, data) })
		if n <= 0 {
			return cmp.Or(err, io.ErrShortWrite)
		}
		data = data[n:]
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || fs.FileMode(stat.Mode).Perm() == mode {
		return err
	}
	return unix.Fchmod(fd, uint32(mode)) // for the umask
}

// readRange gives the version that the file has after the read.
func readRange(path string, data []byte, offset int64) (version string, _ error) {
	fd, err := sys.Retried(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|nonblocking, 0) })
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	for len(data) > 0 && err == nil {
		var n int
		if n, err = sys.Retried(func() (int, error) { return unix.Pread(fd, data, offset) }); n == 0 {
			err = io.EOF
		} else if err == nil {
			data, offset = data[n:], offset+int64(n)
		}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return "", err
	}
	return encodeVersion(stat.Size, stat.Mtim.Nano(), int64(stat.Dev), int64(stat.Ino), stat.Ctim.Nano()), err
}
