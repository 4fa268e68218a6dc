package sys

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The layouts and numbers are those of linux/io_uring.h.
const (
	uringReadv, uringWritev = 1, 2
	uringGetEvents          = 1 << 0
	uringSingleMapping      = 1 << 0
	uringEntriesOffset      = 0x10000000
	// uringOneThread is SINGLE_ISSUER and DEFER_TASKRUN, with which no completion interrupts the thread.
	uringOneThread = 1<<12 | 1<<13
)

type uringParams struct {
	submissions, completions, flags, _, _, features uint32
	_                                               [4]uint32
	sq                                              struct{ head, tail, _, _, _, _, array, _, _, _ uint32 }
	cq                                              struct{ head, tail, _, _, _, entries, _, _, _, _ uint32 }
}

type uringSubmission struct {
	opcode          uint8
	_               [3]byte
	fd              int32
	offset, address uint64
	length, _       uint32
	tag             uint64
	_               [24]byte
}

type uringCompletion struct {
	tag       uint64
	result, _ int32
}

// A Uring is an io_uring for vectored reads and writes. Only the thread that made it may use it.
type Uring struct {
	fd                             int
	mappings                       [][]byte
	submissions                    []uringSubmission
	completions                    []uringCompletion
	sqHead, sqTail, cqHead, cqTail *atomic.Uint32
}

// NewUring makes a ring for up to depth calls at once.
func NewUring(depth int) (*Uring, error) {
	p := uringParams{flags: uringOneThread}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(depth), uintptr(unsafe.Pointer(&p)), 0)
	if errno == unix.EINVAL { // before Linux 6.1
		p = uringParams{}
		fd, _, errno = unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(depth), uintptr(unsafe.Pointer(&p)), 0)
	}
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	u := &Uring{fd: int(fd)}
	if err := u.mapQueues(&p); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

func (u *Uring) mapQueues(p *uringParams) error {
	if p.features&uringSingleMapping == 0 { // before Linux 5.4
		return os.NewSyscallError("io_uring_setup", unix.ENOSYS)
	}
	for _, part := range [...]struct{ offset, length uint32 }{
		{0, max(p.sq.array+p.submissions*4, p.cq.entries+p.completions*uint32(unsafe.Sizeof(uringCompletion{})))},
		{uringEntriesOffset, p.submissions * uint32(unsafe.Sizeof(uringSubmission{}))},
	} {
		mapping, err := unix.Mmap(u.fd, int64(part.offset), int(part.length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
		if err != nil {
			return os.NewSyscallError("mmap of an io_uring", err)
		}
		u.mappings = append(u.mappings, mapping)
	}
	at := func(offset uint32) unsafe.Pointer { return unsafe.Pointer(&u.mappings[0][offset]) }
	u.sqHead, u.sqTail = (*atomic.Uint32)(at(p.sq.head)), (*atomic.Uint32)(at(p.sq.tail))
	u.cqHead, u.cqTail = (*atomic.Uint32)(at(p.cq.head)), (*atomic.Uint32)(at(p.cq.tail))
	u.completions = unsafe.Slice((*uringCompletion)(at(p.cq.entries)), p.completions)
	u.submissions = unsafe.Slice((*uringSubmission)(unsafe.Pointer(&u.mappings[1][0])), p.submissions)
	order := unsafe.Slice((*uint32)(at(p.sq.array)), p.submissions)
	for i := range order {
		order[i] = uint32(i)
	}
	return nil
}

// Start says whether the kernel took the call. The vector must then stay as it is until that has ended.
// Calls go in one by one, which measures a fifth faster than in batches, for which the disk waits.
func (u *Uring) Start(tag, fd int, write bool, v *Vector, offset int64) bool {
	s := uringSubmission{
		opcode: uringReadv, fd: int32(fd), offset: uint64(offset), tag: uint64(tag),
		address: uint64(uintptr(unsafe.Pointer(&v.buffers[0]))), length: uint32(len(v.buffers)),
	}
	if write {
		s.opcode = uringWritev
	}
	tail := u.sqTail.Load()
	u.submissions[int(tail)&(len(u.submissions)-1)] = s
	u.sqTail.Store(tail + 1)
	_, _, _ = unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(u.fd), 1, 0, 0, 0, 0)
	head := u.sqHead.Load()
	u.sqTail.Store(head)
	return head != tail
}

// Wait waits for some call to end, and reports all that have, a failed one with nothing moved. It may
// return early.
func (u *Uring) Wait(ended func(tag, moved int)) {
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(u.fd), 0, 1, uringGetEvents, 0, 0)
	if errno != 0 && errno != unix.EINTR {
		time.Sleep(time.Millisecond) // the caller can't give up while the kernel has its memory
	}
	head, tail := u.cqHead.Load(), u.cqTail.Load()
	for ; head != tail; head++ {
		c := u.completions[int(head)&(len(u.completions)-1)]
		ended(int(c.tag), int(max(c.result, 0)))
	}
	u.cqHead.Store(head)
}

// Close follows the end of every call.
func (u *Uring) Close() {
	for _, mapping := range u.mappings {
		_ = unix.Munmap(mapping)
	}
	_ = unix.Close(u.fd)
}
