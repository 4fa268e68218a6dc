package file_test

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/file"
)

func TestADescriptorKeepsItsRightsAndPosition(t *testing.T) {
	for name, c := range map[string]struct {
		flag        int
		direct      bool
		read, write error
	}{
		"read only":        {flag: os.O_RDONLY, write: ferry.ErrPermission},
		"read only direct": {flag: os.O_RDONLY, direct: true, write: ferry.ErrPermission},
		"write only":       {flag: os.O_WRONLY, read: ferry.ErrPermission},
		"appending":        {flag: os.O_RDWR | os.O_APPEND},
		"opened direct":    {flag: os.O_RDWR | syscall.O_DIRECT},
		"asked for direct": {flag: os.O_RDWR, direct: true},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.CheckLeaks(t)
			agent, path := newAgent(t), newFile(t, []byte("abcdef"))
			f, err := os.OpenFile(path, c.flag, 0)
			testkit.Must(t, err)
			defer f.Close()
			witness, err := os.Open(path)
			testkit.Must(t, err)
			defer witness.Close()
			testkit.Must(t, os.Remove(path))
			region, err := file.FromFile(agent, f, &file.Options{Direct: c.direct})
			testkit.Must(t, err)

			loaded := []byte("..")
			testkit.Want(t, agent.Self().Read(t.Context(), register(t, agent, loaded).Span(), ferry.Span{Key: region.Key(), Offset: 3, Len: 2}), c.read)
			testkit.Want(t, agent.Self().Write(t.Context(), register(t, agent, []byte("XY")).Span(), ferry.Span{Key: region.Key(), Offset: 1, Len: 2}), c.write)
			stored, err := io.ReadAll(witness)
			testkit.Must(t, err)
			if (string(loaded) == "de") != (c.read == nil) || (string(stored) == "aXYdef") != (c.write == nil) {
				t.Errorf("loaded %q, and the file holds %q", loaded, stored)
			}
			testkit.Must(t, region.Close(t.Context()))
			if position, err := f.Seek(0, io.SeekCurrent); position != 0 || err != nil {
				t.Errorf("the descriptor is at %d, %v", position, err)
			}
		})
	}
}

func TestOnlyFilesMakeRegions(t *testing.T) {
	agent, fifo := newAgent(t), t.TempDir()+"/fifo"
	_, err := file.FromFile(agent, nil, nil)
	testkit.Want(t, err, ferry.ErrInvalid)
	testkit.Must(t, syscall.Mkfifo(fifo, 0o600))
	_, err = file.Open(agent, fifo, nil)
	wantNamed(t, err, fifo, ferry.ErrInvalid)
	f, err := os.OpenFile(fifo, os.O_RDWR, 0)
	testkit.Must(t, err)
	defer f.Close()
	_, err = file.FromFile(agent, f, nil)
	wantNamed(t, err, fifo, ferry.ErrInvalid)

	path := newFile(t, []byte("x"))
	key := open(t, agent, path, nil)
	testkit.Must(t, os.Rename(fifo, path))
	wantNamed(t, agent.Self().Read(t.Context(), register(t, agent, []byte{0}).Span(), key.Span()), path, ferry.ErrInvalid)
}
