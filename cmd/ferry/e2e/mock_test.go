//go:build linux

package e2e

import (
	"bytes"
	"context"
	"os"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/disk"
	"github.com/ferry/ferry/internal/folder/server"
	"github.com/ferry/ferry/internal/testkit"
)

func newAgent(t *testing.T) *ferry.Agent {
	agent, err := ferry.New(ferry.Config{})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, agent.Close()) })
	return agent
}

// serveSource runs a server inside the test.
func serveSource(t *testing.T, source folder.Source) (ticket string) {
	agent := newAgent(t)
	s, err := server.New(agent, source, nil)
	testkit.Must(t, err)
	ended := make(chan error)
	go func() { ended <- s.Run(t.Context()) }()
	t.Cleanup(func() { testkit.Must(t, <-ended) })
	return agent.Ticket()
}

// A pausingServer holds back all but the first part of the file "large", until resume is closed.
type pausingServer struct {
	folder.Source
	t      *testing.T
	ticket string
	resume chan struct{}
	// from is the offset past which reads wait.
	from int64
}

func serveWithPause(t *testing.T, dir string) *pausingServer { return serveWithPauseFrom(t, dir, 0) }

func serveWithPauseFrom(t *testing.T, dir string, from int64) *pausingServer {
	source, err := disk.NewSource(dir)
	testkit.Must(t, err)
	s := &pausingServer{Source: source, t: t, resume: make(chan struct{}), from: from}
	s.ticket = serveSource(t, s)
	return s
}

func (s *pausingServer) Read(ctx context.Context, listed folder.Manifest, parts []folder.Part) error {
	if parts[0].Offset > s.from {
		select {
		case <-s.resume:
		case <-ctx.Done():
		}
	}
	return s.Source.Read(ctx, listed, parts)
}

func (s *pausingServer) pullUntilPaused(destination string) *process {
	reader := pull(s.t, s.ticket, destination).start()
	awaitFirstPart(s.t, destination)
	return reader
}

// awaitFirstPart looks for noise in each of its pages, since the file gets its size first.
func awaitFirstPart(t *testing.T, destination string) {
	eventually(t, "the first part", func() bool {
		f, err := os.Open(destination + "/" + partial + "/large")
		if err != nil {
			return false
		}
		defer f.Close()
		staged := make([]byte, part)
		_, err = f.ReadAt(staged, 0)
		return err == nil && !bytes.Contains(staged, make([]byte, 512))
	})
}

// A fixedSource lists whatever it is told to, and fills files with zeros.
type fixedSource folder.Manifest

func (s fixedSource) List(context.Context) (folder.Manifest, error) { return folder.Manifest(s), nil }

func (fixedSource) Read(_ context.Context, _ folder.Manifest, parts []folder.Part) error {
	for _, part := range parts {
		clear(part.Data)
	}
	return nil
}
