package ferry_test

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func TestOverlappingRegionsKeepEachOtherLocked(t *testing.T) {
	page := os.Getpagesize()
	if !canLock(t, 8*page) {
		testkit.Lacks(t, "the right to lock 8 pages")
	}
	agent, keep := newAgent(t, ferry.Config{}), keeper(t)
	buffer, lock := freshBuffer(t, 8*page), &ferry.RegionOptions{Lock: true}
	whole := keep(agent.Register(buffer, lock))
	middle := keep(agent.Register(buffer[2*page+1:5*page-1], lock))
	twin := keep(agent.Register(buffer[2*page+1:5*page-1], lock))
	unlocked := keep(agent.Register(buffer, nil))
	for i, step := range []struct {
		close      *ferry.Region
		stayLocked int
	}{{unlocked, 8}, {whole, 3}, {middle, 3}, {twin, 0}} {
		closeRegion(t, step.close)
		if got := countPages(t, buffer).locked / page; got != step.stayLocked {
			t.Fatalf("after Close %d, %d pages are locked, want %d", i, got, step.stayLocked)
		}
	}
}

// limitLocking lowers RLIMIT_MEMLOCK, and takes from this thread root's right to ignore it.
func limitLocking(t *testing.T, size uint64) {
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: min(size, limit.Max), Max: limit.Max}))
	t.Cleanup(func() { must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit)) })

	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	must(t, unix.Capget(&header, &before[0]))
	reduced := before
	reduced[0].Effective &^= 1 << unix.CAP_IPC_LOCK
	must(t, unix.Capset(&header, &reduced[0]))
	t.Cleanup(func() { must(t, unix.Capset(&header, &before[0])) })
}

func TestLockingPastTheLimit(t *testing.T) {
	const limit = 64 << 10
	agent := newAgent(t, ferry.Config{})
	limitLocking(t, limit)
	for _, lazy := range []bool{false, true} {
		options := &ferry.RegionOptions{Name: "locked", Lock: true, Lazy: lazy}
		_, err := agent.Alloc(2*limit, options)
		wantNaming(t, err, ferry.ErrLimit, "RLIMIT_MEMLOCK")
		_, err = agent.Register(freshBuffer(t, 2*limit), options)
		wantNaming(t, err, ferry.ErrLimit, "RLIMIT_MEMLOCK")
		closeRegion(t, keeper(t)(agent.Alloc(limit, options)))
	}
}

func TestWithoutHugePages(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	must(t, unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0))
	defer func() { must(t, unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0)) }()

	if memory := keeper(t)(agent.Alloc(hugePage, nil)).Bytes(); residentBytes(t, memory) != hugePage {
		t.Error("Alloc has not fallen back on small pages")
	}
	require := &ferry.RegionOptions{Huge: ferry.HugeRequire}
	_, err := agent.Register(freshBuffer(t, hugePage), require)
	wantNaming(t, err, ferry.ErrLimit, "huge pages")

	if region, err := agent.Alloc(hugePage, require); err != nil {
		wantNaming(t, err, ferry.ErrLimit, "huge pages")
	} else if counts := countPages(t, keeper(t)(region, nil).Bytes()); counts.pooled != hugePage {
		t.Errorf("Alloc succeeds without a page from the pool: %+v", counts)
	}
}

func TestHugeRequireOnAnUnalignedBuffer(t *testing.T) {
	if !canCollapse(t) {
		testkit.Lacks(t, "MADV_COLLAPSE")
	}
	agent, require := newAgent(t, ferry.Config{}), &ferry.RegionOptions{Huge: ferry.HugeRequire}
	buffer, cargo := freshBuffer(t, 3*hugePage), []byte(strings.Repeat("cargo", 3*hugePage/5))
	copy(buffer, cargo)
	_, err := agent.Register(buffer[1:2*hugePage-1], require)
	want(t, err, ferry.ErrInvalid)

	keeper(t)(agent.Register(buffer[1:3*hugePage-1], require))
	if huge := countPages(t, buffer).huge; huge < hugePage || huge > hugePage && !hugeByPolicy() {
		t.Errorf("%d bytes lie in huge pages, want the middle one's", huge)
	}
	if !bytes.HasPrefix(buffer, cargo) {
		t.Error("registering has changed the bytes")
	}
}

func TestOnlyRegionCloseFreesAFixedAddress(t *testing.T) {
	first, second := newAgent(t, ferry.Config{}), anotherAgent(t, ferry.Config{})
	options := &ferry.RegionOptions{Address: freeAddress(t), Fixed: true}
	region := keeper(t)(first.Alloc(1, options))
	memory := region.Bytes()
	must(t, first.Close())
	memory[0] = 42
	_, err := second.Alloc(1, options)
	want(t, err, ferry.ErrBusy)

	closeRegion(t, region)
	if again := keeper(t)(second.Alloc(1, options)).Bytes(); addressOf(again) != options.Address || again[0] != 0 {
		t.Errorf("got address %#x, holding %d", addressOf(again), again[0])
	}
}
