package file_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

const page = 4096

func bothWays(t *testing.T, test func(t *testing.T, opts file.Options)) {
	for name, without := range map[string]bool{"io_uring": false, "threads": true} {
		t.Run(name, func(t *testing.T) {
			testkit.CheckLeaks(t)
			test(t, file.Options{Direct: true, NoIOUring: without})
		})
	}
}

// mapped returns memory that starts on a page.
func mapped(t *testing.T, content []byte) []byte {
	memory, err := unix.Mmap(-1, 0, len(content), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, unix.Munmap(memory)) })
	copy(memory, content)
	return memory
}

func everyOtherPage(key ferry.Key) ferry.Span {
	return ferry.Span{Key: key, Len: page, Stride: 2 * page, Count: key.Size() / page / 2}
}

func content(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

func move(t *testing.T, agent *ferry.Agent, op ferry.Op, local, remote []ferry.Span) error {
	here, err := ferry.NewList(local...)
	testkit.Must(t, err)
	there, err := ferry.NewList(remote...)
	testkit.Must(t, err)
	return run(t.Context(), agent.Self(), ferry.Request{Op: op, Local: here.All(), Remote: there.All()})
}

func TestDirectTakesAnyAlignment(t *testing.T) {
	const size = 8 << 20
	bothWays(t, func(t *testing.T, opts file.Options) {
		random := rand.New(rand.NewPCG(7, 7))
		source, sink, model := mapped(t, noise(size)), mapped(t, make([]byte, size)), noise(1234)
		agent, path := newAgent(t), newFile(t, model)
		opts.Size = size
		from, into, stored := register(t, agent, source), register(t, agent, sink), open(t, agent, path, &opts)
		for round := range 40 {
			// Each of the gaps, lengths and addresses has its own alignment in this round.
			units := [3]int64{}
			for i := range units {
				units[i] = []int64{1, 512, page, page}[random.IntN(4)]
			}
			longest := []int64{600, 5 * page, 30 * page, 2 << 20}[random.IntN(4)]
			var sources, sinks, blocks []ferry.Span
			wantSink := make([]byte, size)
			for offset, address := int64(0), int64(0); len(blocks) < 10*round+1; {
				offset += random.Int64N(3) * units[0]
				address += random.Int64N(3) * units[1]
				length := (random.Int64N(longest)/units[2] + 1) * units[2]
				if max(offset, address)+length > size {
					break
				}
				blocks = append(blocks, ferry.Span{Key: stored, Offset: offset, Len: length})
				sources = append(sources, ferry.Span{Key: from, Offset: address, Len: length})
				sinks = append(sinks, ferry.Span{Key: into, Offset: address, Len: length})
				model = append(model, make([]byte, max(0, int(offset+length)-len(model)))...)
				copy(model[offset:], source[address:][:length])
				copy(wantSink[address:], source[address:][:length])
				offset, address = offset+length, address+length
			}
			testkit.Must(t, move(t, agent, ferry.Write, sources, blocks))
			clear(sink)
			testkit.Must(t, move(t, agent, ferry.Read, sinks, blocks))
			if !bytes.Equal(content(t, path), model) || !bytes.Equal(sink, wantSink) {
				t.Fatalf("wrong bytes in round %d, with units %v", round, units)
			}
		}
	})
}

func TestDirectWritersShareAPage(t *testing.T) {
	const writers, length, blocks = 4, 100, 300
	agent, path, data := newAgent(t), newFile(t, nil), noise(writers*length*blocks)
	from, outcomes := register(t, agent, data), make(chan error)
	for i := range int64(writers) {
		local := ferry.Span{Key: from, Offset: i * length, Len: length, Stride: writers * length, Count: blocks}
		remote := local
		remote.Key = open(t, agent, path, &file.Options{Direct: true, Size: from.Size()})
		go func() { outcomes <- agent.Self().Write(t.Context(), local, remote) }()
	}
	for range writers {
		testkit.Must(t, <-outcomes)
	}
	if !bytes.Equal(content(t, path), data) {
		t.Error("wrong bytes")
	}
}

func cachedPages(t *testing.T, path string, size int) int {
	f, err := os.Open(path)
	testkit.Must(t, err)
	defer f.Close()
	mapping, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, unix.Munmap(mapping)) }()
	resident := make([]byte, size/os.Getpagesize()+1)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(size), uintptr(unsafe.Pointer(&resident[0]))); errno != 0 {
		t.Fatal(errno)
	}
	return bytes.Count(resident, []byte{1})
}

func TestDirectLeavesNothingInThePageCache(t *testing.T) {
	const size = 3<<20 + 77
	var system unix.Statfs_t
	if testkit.Must(t, unix.Statfs(t.TempDir(), &system)); system.Type == unix.TMPFS_MAGIC {
		testkit.Lacks(t, "a temporary folder on a disk")
	}
	for _, direct := range []bool{true, false} {
		agent, path := newAgent(t), newFile(t, nil)
		local := register(t, agent, noise(size)).Span()
		remote := ferry.Span{Key: open(t, agent, path, &file.Options{Direct: direct, Size: 2 * size}), Offset: 13, Len: size}
		testkit.Must(t, agent.Self().Write(t.Context(), local, remote))
		testkit.Must(t, agent.Self().Read(t.Context(), local, remote))
		if pages := cachedPages(t, path, size+13); (pages == 0) != direct {
			t.Errorf("Direct: %v left %d pages", direct, pages)
		}
	}
}

func TestADirectFailureNamesItsCause(t *testing.T) {
	const size = 1 << 20
	bothWays(t, func(t *testing.T, opts file.Options) {
		memory := mapped(t, noise(size))
		agent, path := newAgent(t), newFile(t, noise(size+page))
		local, remote := everyOtherPage(register(t, agent, memory)), everyOtherPage(open(t, agent, path, &opts))
		testkit.Must(t, unix.Mprotect(memory[size/2:], unix.PROT_NONE))
		for _, remote.Offset = range []int64{0, 1} {
			wantNamed(t, agent.Self().Read(t.Context(), local, remote), path, ferry.ErrOutOfRange)
			wantNamed(t, agent.Self().Write(t.Context(), local, remote), path, ferry.ErrOutOfRange)
		}
	})
}

func TestACancelledDirectReadLeavesMemoryAlone(t *testing.T) {
	const size = 16 << 20
	bothWays(t, func(t *testing.T, opts file.Options) {
		memory := mapped(t, make([]byte, size))
		agent := newAgent(t)
		here, err := ferry.NewList(everyOtherPage(register(t, agent, memory)))
		testkit.Must(t, err)
		there, err := ferry.NewList(everyOtherPage(open(t, agent, newFile(t, noise(size)), &opts)))
		testkit.Must(t, err)
		transfer, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Read, Local: here.All(), Remote: there.All()})
		testkit.Must(t, err)
		for range 5 {
			ctx, cancel := context.WithCancel(t.Context())
			testkit.Must(t, transfer.Post(ctx))
			for ended := false; !ended && transfer.Stats().Bytes == 0; {
				ended, _ = transfer.Poll()
			}
			cancel()
			if err := transfer.Wait(); err != nil {
				testkit.Want(t, err, context.Canceled)
			}
			clear(memory)
			time.Sleep(10 * time.Millisecond) // for a stray read to land
			if slices.ContainsFunc(memory, func(b byte) bool { return b != 0 }) {
				t.Fatal("bytes landed after the end")
			}
		}
	})
}

func TestDirectWorksWhereIOUringIsForbidden(t *testing.T) {
	inOwnProcess(t, []string{"setup", "enter"}, func(name string) {
		forbid(t, map[string]uint32{"setup": unix.SYS_IO_URING_SETUP, "enter": unix.SYS_IO_URING_ENTER}[name])
		if name == "setup" {
			testkit.Want(t, file.CheckIOUring(), syscall.EPERM)
		}
		memory, want := mapped(t, make([]byte, 1<<20)), noise(1<<20)
		agent := newAgent(t)
		stored := open(t, agent, newFile(t, want), &file.Options{Direct: true})
		testkit.Must(t, agent.Self().Read(t.Context(), everyOtherPage(register(t, agent, memory)), everyOtherPage(stored)))
		for offset := page; offset < len(want); offset += 2 * page {
			clear(want[offset:][:page])
		}
		if !bytes.Equal(memory, want) {
			t.Error("wrong bytes")
		}
	})
}
