package file_test

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

// under runs do with a lower limit.
func under(t *testing.T, resource int, limit uint64, do func() error) error {
	var usual syscall.Rlimit
	testkit.Must(t, syscall.Getrlimit(resource, &usual))
	testkit.Must(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
	defer func() { testkit.Must(t, syscall.Setrlimit(resource, &usual)) }()
	return do()
}

func TestLimitsOfTheSystem(t *testing.T) {
	agent, path := newAgent(t), newFile(t, nil)
	const size = 2 << 20
	local := ferry.Span{Key: register(t, agent, noise(2*size)), Len: 4096, Stride: 8192, Count: size / 4096}
	remote := ferry.Span{Key: open(t, agent, path, &file.Options{Size: size}), Len: 4096, Stride: 4096, Count: size / 4096}
	write := func() error { return agent.Self().Write(t.Context(), local, remote) }

	wantNamed(t, under(t, syscall.RLIMIT_FSIZE, size-100, write), path, ferry.ErrLimit, syscall.EFBIG)
	wantNamed(t, under(t, syscall.RLIMIT_NOFILE, 0, write), path, ferry.ErrLimit, syscall.EMFILE)
	testkit.Must(t, write())
}

func TestMoreFilesThanDescriptors(t *testing.T) {
	const count, size = 1000, 4096
	agent, dir := newAgent(t), t.TempDir()
	spans := make([]ferry.Span, count)
	for i := range spans {
		spans[i] = open(t, agent, fmt.Sprint(dir, "/", i), &file.Options{Create: true, Size: size}).Span()
	}
	files, err := ferry.NewList(spans...)
	testkit.Must(t, err)
	data := noise(count * size)
	memory, err := ferry.NewList(ferry.Span{Key: register(t, agent, data), Len: size, Stride: size, Count: count})
	testkit.Must(t, err)
	testkit.Must(t, under(t, syscall.RLIMIT_NOFILE, 64, func() error {
		return run(t.Context(), agent.Self(), ferry.Request{Op: ferry.Write, Local: memory.All(), Remote: files.All()})
	}))
	for i := range count {
		if got, err := os.ReadFile(fmt.Sprint(dir, "/", i)); err != nil || string(got) != string(data[i*size:][:size]) {
			t.Fatalf("file %d is wrong: %v", i, err)
		}
	}
}

func TestNoRights(t *testing.T) {
	agent, dir := newAgent(t), t.TempDir()
	testkit.Must(t, os.Chmod(dir, 0o555))
	failed := make(chan error)
	go func() {
		// Modes bind root once its thread acts as another user. The thread ends with the goroutine.
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		_, err := file.Open(agent, dir+"/new", &file.Options{Create: true})
		failed <- err
	}()
	wantNamed(t, <-failed, dir+"/new", ferry.ErrPermission, fs.ErrPermission)
}
