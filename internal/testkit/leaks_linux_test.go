package testkit

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHeldSeesEveryKindOfLeak(t *testing.T) {
	before := Held()
	release := make(chan struct{})
	go func() { <-release }()
	fd, err := unix.MemfdCreate("ferry-leak", unix.MFD_CLOEXEC)
	Must(t, err)
	mapping, err := unix.Mmap(fd, 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
	Must(t, err)

	found := map[string]bool{}
	for name := range Held() {
		if before[name] == "" {
			found[strings.Fields(name)[0]] = true
		}
	}
	if !found["goroutine"] || !found["descriptor"] || !found["mapping"] {
		t.Errorf("found only %v", found)
	}

	close(release)
	Must(t, unix.Munmap(mapping))
	Must(t, unix.Close(fd))
	Must(t, before.Settle())
}
