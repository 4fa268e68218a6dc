package file_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

func TestLimitsOfTheSystem(t *testing.T) {
	agent, path := newAgent(t), newFile(t, nil)
	const size = 2 << 20
	local := ferry.Span{Key: register(t, agent, noise(2*size)), Len: 4096, Stride: 8192, Count: size / 4096}
	remote := ferry.Span{Key: open(t, agent, path, &file.Options{Size: size}), Len: 4096, Stride: 4096, Count: size / 4096}
	write := func() error { return agent.Self().Write(t.Context(), local, remote) }

	wantNamed(t, testkit.Under(t, syscall.RLIMIT_FSIZE, size-100, write), path, ferry.ErrLimit, syscall.EFBIG)
	wantNamed(t, testkit.Under(t, syscall.RLIMIT_NOFILE, 0, write), path, ferry.ErrLimit, syscall.EMFILE)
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
	testkit.Must(t, testkit.Under(t, syscall.RLIMIT_NOFILE, 64, func() error {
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

func TestAFullDisk(t *testing.T) {
	agent, dir := newAgent(t), t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		testkit.Lacks(t, "the right to mount a tmpfs")
	}
	defer func() { testkit.Must(t, syscall.Unmount(dir, 0)) }()
	local := register(t, agent, noise(1<<20+1)).Span()
	remote := open(t, agent, dir+"/full", &file.Options{Create: true, Size: local.Len}).Span()
	wantNamed(t, agent.Self().Write(t.Context(), local, remote), dir+"/full", ferry.ErrLimit, syscall.ENOSPC)
}

// A power cut can't be had here, so a sync that fails shows that success waits for one.
func TestDurableNeedsItsSyncs(t *testing.T) {
	inOwnProcess(t, []string{"fdatasync", "fsync"}, func(name string) {
		forbid(t, map[string]uint32{"fdatasync": unix.SYS_FDATASYNC, "fsync": unix.SYS_FSYNC}[name])
		agent, dir := newAgent(t), t.TempDir()
		write := func(opts file.Options, names ...string) error {
			opts.Create, opts.Size = true, 1
			var local, remote []ferry.Span
			for _, name := range names {
				local = append(local, register(t, agent, []byte{1}).Span())
				remote = append(remote, open(t, agent, dir+name, &opts).Span())
			}
			return move(t, agent, ferry.Write, local, remote)
		}
		testkit.Must(t, write(file.Options{}, "/plain"))
		wantNamed(t, write(file.Options{Durable: true}, "/alone"), dir+"/alone", syscall.EPERM)
		wantNamed(t, write(file.Options{Durable: true, Direct: true}, "/one", "/one more"), dir+"/one", syscall.EPERM)
	})
}

// inOwnProcess runs the test again for each variant, in a process that it may spoil.
func inOwnProcess(t *testing.T, variants []string, test func(variant string)) {
	const variable = "FERRY_TEST_VARIANT"
	if variant := os.Getenv(variable); variant != "" {
		test(variant)
		return
	}
	for _, variant := range variants {
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), variable+"="+variant)
		if said, err := again.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", variant, err, said)
		} else if !bytes.Contains(said, []byte("--- PASS")) {
			t.Skipf("%s", said)
		}
	}
}

func forbid(t *testing.T, call uint32) {
	if err := testkit.Forbid(call); err != nil {
		testkit.Lacks(t, "seccomp filters: "+err.Error())
	}
}
