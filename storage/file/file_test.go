package file_test

import (
	"bytes"
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

func newAgent(t *testing.T, transports ...string) *ferry.Agent {
	agent, err := ferry.New(ferry.Config{Transports: transports})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, agent.Close()) })
	return agent
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func newFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, content, 0o644))
	return path
}

func open(t *testing.T, agent *ferry.Agent, path string, opts *file.Options) ferry.Key {
	t.Helper()
	region, err := file.Open(agent, path, opts)
	testkit.Must(t, err)
	return region.Key()
}

func register(t *testing.T, agent *ferry.Agent, memory []byte) ferry.Key {
	region, err := agent.Register(memory, nil)
	testkit.Must(t, err)
	return region.Key()
}

func wantNamed(t *testing.T, err error, path string, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		testkit.Want(t, err, kind)
	}
	if !strings.Contains(err.Error(), path) {
		t.Errorf("%q doesn't name %s", err, path)
	}
}

func TestFilesOnEitherSide(t *testing.T) {
	const block, blocks = 1000, 5000
	data, order := noise(block*blocks), rand.New(rand.NewPCG(1, 2)).Perm(blocks)
	var want []byte
	for _, i := range order {
		want = append(want, data[i*block:][:block]...)
	}
	// end makes one end of a transfer, and a function that returns its bytes.
	end := func(t *testing.T, agent *ferry.Agent, isFile bool, content []byte) (*ferry.List, func() []byte) {
		var key ferry.Key
		var read func() []byte
		if isFile {
			path := newFile(t, content)
			key = open(t, agent, path, &file.Options{Size: block * blocks})
			read = func() []byte { got, _ := os.ReadFile(path); return got }
		} else {
			memory := make([]byte, block*blocks)
			copy(memory, content)
			key, read = register(t, agent, memory), func() []byte { return memory }
		}
		list, err := ferry.NewList(ferry.Span{Key: key, Len: block, Stride: block, Count: blocks})
		testkit.Must(t, err)
		return list, read
	}
	transports := []string{"self", "tcp"}
	if runtime.GOOS == "linux" {
		transports = append(transports, "shm")
	}
	for _, transport := range transports {
		for _, op := range []ferry.Op{ferry.Read, ferry.Write} {
			for _, kinds := range []string{"file to memory", "memory to file", "file to file"} {
				t.Run(transport+"/"+op.String()+"/"+kinds, func(t *testing.T) {
					testkit.CheckLeaks(t)
					local := newAgent(t)
					remote, peer := local, local.Self()
					if transport != "self" {
						remote = newAgent(t, transport)
						var err error
						peer, err = local.Connect(t.Context(), remote.Ticket())
						testkit.Must(t, err)
					}
					from, to := local, remote
					if op == ferry.Read {
						from, to = remote, local
					}
					source, _ := end(t, from, strings.HasPrefix(kinds, "file"), data)
					destination, result := end(t, to, strings.HasSuffix(kinds, "file"), nil)
					request := ferry.Request{Op: op, Local: source.Pick(order), Remote: destination.All()}
					if op == ferry.Read {
						request.Local, request.Remote = request.Remote, request.Local
					}
					testkit.Must(t, run(t.Context(), peer, request))
					if !bytes.Equal(result(), want) {
						t.Error("wrong bytes")
					}
				})
			}
		}
	}
}

func run(ctx context.Context, peer *ferry.Peer, request ferry.Request) error {
	transfer, err := peer.NewTransfer(request)
	if err != nil {
		return err
	}
	if err := transfer.Post(ctx); err != nil {
		return err
	}
	return transfer.Wait()
}

func TestOpen(t *testing.T) {
	agent, path := newAgent(t), newFile(t, []byte("abc"))
	dir := filepath.Dir(path)
	if size := open(t, agent, path, &file.Options{Create: true}).Size(); size != 3 {
		t.Errorf("the key's size is %d, want the file's 3", size)
	}
	missing := filepath.Join(dir, "missing")
	_, err := file.Open(agent, missing, nil)
	wantNamed(t, err, missing, ferry.ErrNotFound, fs.ErrNotExist)
	_, err = file.Open(agent, dir, nil)
	wantNamed(t, err, dir, ferry.ErrInvalid)
	_, err = file.Open(agent, path, &file.Options{Size: -1})
	wantNamed(t, err, path, ferry.ErrInvalid)

	_, err = file.Open(agent, missing, &file.Options{Create: true, Region: ferry.RegionOptions{Symmetric: true}})
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = os.Stat(missing)
	testkit.Want(t, err, fs.ErrNotExist)

	t.Chdir(dir)
	key := open(t, agent, "missing", &file.Options{Create: true, Size: 10})
	t.Chdir(t.TempDir())
	testkit.Must(t, agent.Self().Write(t.Context(), register(t, agent, []byte("xy")).Span(), ferry.Span{Key: key, Offset: 1, Len: 2}))
	if got, err := os.ReadFile(missing); err != nil || string(got) != "\x00xy" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAReadPastThePresentEndMovesNothing(t *testing.T) {
	agent, path := newAgent(t), newFile(t, noise(8<<20))
	key := open(t, agent, path, &file.Options{Size: 8<<20 + 1})
	memory := make([]byte, key.Size())
	local := register(t, agent, memory).Span()
	wantNamed(t, agent.Self().Read(t.Context(), local, key.Span()), path, ferry.ErrOutOfRange)
	if bytes.Count(memory, []byte{0}) != len(memory) {
		t.Error("bytes moved")
	}
	testkit.Must(t, os.Remove(path))
	wantNamed(t, agent.Self().Read(t.Context(), local, key.Span()), path, ferry.ErrNotFound, fs.ErrNotExist)
}
