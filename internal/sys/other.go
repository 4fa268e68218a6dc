//go:build !linux

package sys

import (
	"errors"
	"io"
	"math"
	"net"
	"os"
	"syscall"
	"time"
)

// This file stands in for the Linux calls, which the files beside it document.

const (
	Linux    = false
	MaxFiles = 64
)

func Map(f *os.File, size int, _ bool, at Placement) ([]byte, error) {
	if f != nil || at.Fixed {
		return nil, errors.ErrUnsupported
	}
	return make([]byte, size), nil
}

func Unmap([]byte)                {}
func (Pages) Populate(bool) error { return errors.ErrUnsupported }
func (Pages) Collapse() error     { return errors.ErrUnsupported }
func (Pages) AllowHuge(bool)      {}
func (Pages) Lock(bool) error     { return errors.ErrUnsupported }
func (Pages) Absent() int64       { return 0 }
func (Pages) Unlock()             {}
func (Pages) Discard()            {}
func AvailableRAM() int64         { return math.MaxInt64 }

func Memfd(string, int, bool) (*os.File, error)       { return nil, errors.ErrUnsupported }
func Seal(*os.File, bool) error                       { return errors.ErrUnsupported }
func NewShared(string, int) (*os.File, []byte, error) { return nil, nil, errors.ErrUnsupported }
func MapShared(*os.File, int64, bool) ([]byte, error) { return nil, errors.ErrUnsupported }
func Duplicate(*os.File) (*os.File, error)            { return nil, errors.ErrUnsupported }
func DescriptorLimit() uint64                         { return Unlimited }
func SpareDescriptor() (io.Closer, error)             { return nil, nil }
func PastHalfOfLimit(*os.File) bool                   { return false }

type (
	Vector      struct{}
	RemoteRange struct{ Address, Len uintptr }
)

func (*Vector) Reset()                                          {}
func (*Vector) Len() int                                        { return 0 }
func (*Vector) Add([]byte)                                      {}
func (*Vector) Send(uintptr) (int, error)                       { return 0, errors.ErrUnsupported }
func (*Vector) Receive(uintptr) (int, error)                    { return 0, errors.ErrUnsupported }
func (*Vector) CrossCopy(int, []RemoteRange, bool) (int, error) { return 0, errors.ErrUnsupported }
func TryWrite(uintptr, []byte) int                              { return 0 }
func WakeAt(uintptr, int)                                       {}
func Core() uint64                                              { return 0 }
func LeaveCores(...uint64)                                      {}
func MoveToCores([]int, ...uint64)                              {}
func NodesOf([]uintptr) []int32                                 { return nil }
func Yield()                                                    {}

type FileConn struct {
	Conn               *net.UnixConn
	Outgoing, Incoming []*os.File
}

func (*FileConn) Write([]byte) (int, error)    { return 0, errors.ErrUnsupported }
func (*FileConn) Read([]byte) (int, error)     { return 0, errors.ErrUnsupported }
func SocketPair() (net.Conn, *os.File, error)  { return nil, nil, errors.ErrUnsupported }
func HasInput(syscall.Conn) bool               { return false }
func AllAcknowledged(*net.TCPConn) bool        { return false }
func BoundRetries(*net.TCPConn, time.Duration) {}

type Socket struct{}

func NewSocket(*net.TCPConn) (*Socket, error) { return nil, errors.ErrUnsupported }
func (*Socket) Read([]byte) (int, error)      { return 0, errors.ErrUnsupported }
func (*Socket) Write([]byte) int              { return 0 }
func (*Socket) WriteMore([]byte) int          { return 0 }
func (*Socket) WriteBoth(_, _ []byte) int     { return 0 }
func (*Socket) Watch(Readiness, bool)         {}
func (*Socket) Wait()                         {}
func (*Socket) AllAcknowledged() bool         { return false }
func (*Socket) Close()                        {}

type KernelTimer struct{}

func NewKernelTimer(func()) *KernelTimer { return nil }
func (*KernelTimer) Reset(time.Duration) {}
func (*KernelTimer) Close()              {}

type Process struct{ PID, UID int }

func PeerProcess(*net.UnixConn) *Process { return &Process{} }
func (*Process) Wait() bool              { return false }
func (*Process) Exited() bool            { return false }
func (*Process) Lifeline() func() bool   { return func() bool { return true } }
func (*Process) Close()                  {}

type PollerYield struct{}

func NewPollerYield() *PollerYield { return nil }
func (*PollerYield) Yield() bool   { return false }
func (*PollerYield) Close()        {}

func Pollable(int) (*os.File, error)  { return nil, errors.ErrUnsupported }
func LockLimit() uint64               { return Unlimited }
func Pinned() uint64                  { return 0 }
func (Pages) KeepFromChildren() error { return nil }
func TotalRAM() uint64                { return Unlimited }
func MappedFiles() ([]Pages, error)   { return nil, errors.ErrUnsupported }
