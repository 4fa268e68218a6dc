package ferry_test

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
)

// unreadable returns a slice that faults if it is read, so that a limit must be checked first.
func unreadable[T any](t *testing.T, length int) []T {
	var item T
	mapping := mapAnonymous(t, length*int(unsafe.Sizeof(item)), unix.PROT_NONE)
	return unsafe.Slice((*T)(unsafe.Pointer(&mapping[0])), length)
}

func TestTooManySpansAreRefusedUnread(t *testing.T) {
	_, err := ferry.NewList(unreadable[ferry.Span](t, 1<<24+1)...)
	wantNaming(t, err, ferry.ErrLimit, "16777216")
}

func TestTooManyPicksAreRefusedUnread(t *testing.T) {
	blocks := newList(t, ferry.Span{}).Pick(unreadable[int](t, 1<<28+1))
	_, err := newAgent(t, ferry.Config{}).Self().NewTransfer(ferry.Request{Op: ferry.Read, Local: blocks, Remote: blocks})
	wantNaming(t, err, ferry.ErrLimit, "268435456")
}

func TestOnlyALazyAllocMayExceedTheRAM(t *testing.T) {
	var info unix.Sysinfo_t
	must(t, unix.Sysinfo(&info))
	size := 2 * int64(info.Totalram) * int64(info.Unit)
	agent := newAgent(t, ferry.Config{})
	for _, options := range []*ferry.RegionOptions{nil, {Prefault: true}, {Huge: ferry.HugeNever}, {Huge: ferry.HugeRequire}} {
		_, err := agent.Alloc(size, options)
		wantNaming(t, err, ferry.ErrLimit, "RAM")
	}

	lazy := keeper(t)(agent.Alloc(size, &ferry.RegionOptions{Lazy: true}))
	lazy.Bytes()[0] = 42
	must(t, agent.Self().Write(t.Context(), strided(lazy.Key(), 0, 1, 0, 0), strided(lazy.Key(), size-1, 1, 0, 0)))
	if got := lazy.Bytes()[size-1]; got != 42 {
		t.Errorf("the last byte is %d", got)
	}
}
