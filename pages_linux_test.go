package ferry_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func mapAnonymous(t *testing.T, size, prot int) []byte {
	t.Helper()
	mapping, err := unix.Mmap(-1, 0, size, prot, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(mapping)) })
	return mapping
}

// freshBuffer returns untouched memory that starts at a huge page, in a mapping of its own.
func freshBuffer(t *testing.T, size int) []byte {
	t.Helper()
	room := mapAnonymous(t, size+2*hugePage, unix.PROT_NONE)
	buffer := room[hugePage-addressOf(room)%hugePage:][:size]
	must(t, unix.Mprotect(buffer, unix.PROT_READ|unix.PROT_WRITE))
	return buffer
}

// freeAddress returns the start of a huge page in the middle of a wide gap, which the kernel fills
// from one end.
func freeAddress(t *testing.T) uintptr {
	t.Helper()
	const gap = 4 << 30
	room, err := unix.Mmap(-1, 0, gap, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	must(t, err)
	address := (addressOf(room) + gap/2) &^ (hugePage - 1)
	must(t, unix.Munmap(room))
	return address
}

func residentBytes(t *testing.T, b []byte) (resident int) {
	t.Helper()
	page := os.Getpagesize()
	states := make([]byte, (len(b)+page-1)/page)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, addressOf(b), uintptr(len(b)), uintptr(unsafe.Pointer(&states[0]))); errno != 0 {
		t.Fatal("mincore:", errno)
	}
	for _, state := range states {
		resident += int(state&1) * page
	}
	return min(resident, len(b))
}

// pageCounts are bytes, summed over the mappings that a buffer touches.
type pageCounts struct{ mapped, locked, huge, pooled int }

func countPages(t *testing.T, b []byte) (counts pageCounts) {
	t.Helper()
	table, err := os.ReadFile("/proc/self/smaps")
	must(t, err)
	fields := map[string]*int{
		"Size:": &counts.mapped, "Locked:": &counts.locked,
		"AnonHugePages:": &counts.huge, "ShmemPmdMapped:": &counts.huge,
		"Private_Hugetlb:": &counts.pooled, "Shared_Hugetlb:": &counts.pooled,
	}
	inside := false
	for line := range strings.Lines(string(table)) {
		first, rest, _ := strings.Cut(line, " ")
		if !strings.HasSuffix(first, ":") {
			var start, end uintptr
			_, err := fmt.Sscanf(first, "%x-%x", &start, &end)
			must(t, err)
			inside = start < addressOf(b)+uintptr(len(b)) && end > addressOf(b)
		} else if sum := fields[first]; inside && sum != nil {
			var kib int
			_, err := fmt.Sscan(rest, &kib)
			must(t, err)
			*sum += kib << 10
		}
	}
	return counts
}

// canCollapse says whether the kernel gives 2 MiB pages on demand, to shared memory too.
func canCollapse(t *testing.T) bool {
	t.Helper()
	fd, err := unix.MemfdCreate("probe", unix.MFD_CLOEXEC)
	must(t, err)
	defer unix.Close(fd)
	must(t, unix.Ftruncate(fd, hugePage))
	page := freshBuffer(t, hugePage)
	_, err = unix.MmapPtr(fd, 0, unsafe.Pointer(&page[0]), hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	must(t, err)
	page[0] = 1
	for range 5 {
		if unix.Madvise(page, unix.MADV_COLLAPSE) == nil {
			return countPages(t, page).huge == hugePage
		}
	}
	return false
}

// hugeByPolicy says whether private memory gets huge pages unasked.
func hugeByPolicy() bool {
	policy, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return strings.Contains(string(policy), "[always]")
}

func canLock(t *testing.T, size int) bool {
	buffer := freshBuffer(t, size)
	return unix.Mlock(buffer) == nil && unix.Munlock(buffer) == nil
}
