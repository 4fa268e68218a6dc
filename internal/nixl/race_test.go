//go:build linux

package nixl

import (
	"bytes"
	"errors"
	"log/slog"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// The Python tests cover the behaviour. This one lets the race detector see threads share an agent.
func TestThreadsShareAnAgent(t *testing.T) {
	const threads, size = 4, 256 << 10
	start := func(name string) (*Agent, []byte) {
		cfg := ferry.Config{Name: name, Listen: "127.0.0.1:0", PeerTimeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)}
		a, err := New(Config{Config: cfg, New: ferry.New, Unread: func(bool) {}})
		testkit.Must(t, err)
		pool, err := syscall.Mmap(-1, 0, threads*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, errors.Join(a.Close(), syscall.Munmap(pool))) })
		return a, pool
	}
	near, nearPool := start("near")
	far, farPool := start("far")
	pull := func(into, from []byte) {
		var sides [2]Side
		for i, part := range [][]byte{from, into} {
			address, owner := uint64(uintptr(unsafe.Pointer(&part[0]))), []*Agent{far, near}[i]
			d := Descriptors{Rows: []uint64{address, size, 0}, Metas: [][]byte{nil}, ForPeers: true}
			testkit.Must(t, owner.Register(d))
			defer func() {
				_, err := owner.Deregister(d)
				testkit.Must(t, err)
			}()
			blob, _ := far.Metadata()
			_, err := near.Add(blob)
			testkit.Must(t, err)
			list, err := near.Prepare([]string{"far", ""}[i], DRAM, Compress(d.Rows))
			testkit.Must(t, err)
			list.Warm()
			sides[i] = Side{List: list, Index: []int32{0}}
		}
		statuses := make(chan Status, 2)
		transfer, err := NewTransfer(ferry.Read, sides[1], sides[0], []byte("done"), func(s Status) { statuses <- s })
		testkit.Must(t, err)
		defer transfer.Close()
		_, err = transfer.Post(nil)
		testkit.Must(t, err)
		_, _ = transfer.Report()
		_, _ = far.Notifications()
		if <-statuses == InProgress {
			<-statuses
		}
		testkit.Must(t, transfer.Outcome())
	}
	var all sync.WaitGroup
	for thread := range threads {
		all.Go(func() {
			into, from := nearPool[thread*size:][:size], farPool[thread*size:][:size]
			for round := range 30 {
				from[round] = byte(thread + 1)
				if pull(into, from); !bytes.Equal(into, from) {
					t.Errorf("wrong bytes in round %d", round)
				}
			}
		})
	}
	all.Wait()
}
