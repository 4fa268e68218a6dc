package file

import (
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/sys"
)

const (
	directFlag = unix.O_DIRECT
	// largestBlock is the most that a local file system has. Network ones report their request size.
	largestBlock = 64 << 10
)

// control calls use, again if it is interrupted, and keeps the descriptor's number from being reused meanwhile.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		_, err = sys.Retried(func() (int, error) { return 0, use(int(fd)) })
	})
	if closed != nil {
		return fs.ErrClosed
	}
	return err
}

// moveSome makes one call for the whole vector.
func moveSome(d descriptor, op ferry.Op, v vector) (moved int, err error) {
	err = control(d.File, func(fd int) (err error) {
		switch {
		case d.direct:
			var buffers sys.Vector
			for _, buffer := range v.buffers {
				buffers.Add(buffer)
			}
			moved, err = buffers.AwaitDisk(fd, op == ferry.Write, v.offset)
		case op == ferry.Write:
			moved, err = unix.Pwritev(fd, v.buffers, v.offset)
		default:
			moved, err = unix.Preadv(fd, v.buffers, v.offset)
		}
		return err
	})
	return moved, err
}

func modeOf(f *os.File) (mode, error) {
	var flags int
	err := control(f, func(fd int) (err error) {
		flags, err = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		return err
	})
	access := flags & (unix.O_ACCMODE | unix.O_PATH)
	return mode{
		reads:   access == unix.O_RDONLY || access == unix.O_RDWR,
		writes:  access == unix.O_WRONLY || access == unix.O_RDWR,
		appends: flags&unix.O_APPEND != 0,
		direct:  flags&unix.O_DIRECT != 0,
	}, err
}

// reopen goes through /proc, which also reaches a file that has no name.
func reopen(f *os.File, op ferry.Op, direct bool) (d descriptor, err error) {
	closed := control(f, func(fd int) error {
		if d, err = openPath(fmt.Sprint("/proc/self/fd/", fd), f.Name(), op, direct); err != nil {
			err = fmt.Errorf("%w (opening it again through /proc/self/fd, for other flags than the descriptor's)", err)
		}
		return nil
	})
	if closed != nil {
		err = failure("open", f.Name(), closed)
	}
	return d, err
}

// traitsOf assumes that pages are alignment enough where statx doesn't say: before Linux 6.1, and
// on some file systems. If they are not, calls fail with EINVAL.
func traitsOf(f *os.File) (born birth, align alignment) {
	page := int64(os.Getpagesize())
	align = alignment{page, page, page}
	_ = control(f, func(fd int) error {
		if generation, err := unix.IoctlGetInt(fd, getVersion); err == nil {
			born.generation = int64(generation)
		}
		var x unix.Statx_t
		if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME|unix.STATX_DIOALIGN, &x); err != nil {
			return err
		}
		if x.Mask&unix.STATX_BTIME != 0 {
			born.nanoseconds = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
		}
		if x.Mask&unix.STATX_DIOALIGN != 0 {
			align.memory, align.sector = int64(x.Dio_mem_align), int64(x.Dio_offset_align)
		}
		align.page = max(page, align.memory, align.sector)
		if block := int64(x.Blksize); block > 0 && block <= largestBlock && block%align.page == 0 {
			align.page = block
		}
		return nil
	})
	return born, align
}

// getVersion is FS_IOC_GETVERSION, which x/sys lacks. It is FS_IOC_GETFLAGS with the type 'v' for 'f'.
const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8

func isBlockDevice(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeDevice }

func deviceSize(f *os.File) (size int64, err error) {
	err = control(f, func(fd int) error {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.BLKGETSIZE64, uintptr(unsafe.Pointer(&size))); errno != 0 {
			return errno
		}
		return nil
	})
	return size, err
}

// checkSizeLimit looks ahead, since the kernel would cut a direct write short at the limit, and
// then refuse it as unaligned.
func checkSizeLimit(end int64) error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && uint64(end) > limit.Cur {
		return fmt.Errorf("%w: it would end at offset %d, and RLIMIT_FSIZE is %d", unix.EFBIG, end, limit.Cur)
	}
	return nil
}

func syncData(f *os.File) error { return control(f, unix.Fdatasync) }

// evict writes a range out of the page cache.
func evict(f *os.File, from, to int64) error {
	return control(f, func(fd int) error {
		err := unix.SyncFileRange(fd, from, to-from, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		_ = unix.Fadvise(fd, from, to-from, unix.FADV_DONTNEED)
		return err
	})
}
