// Package server offers a tree to readers. It exposes no memory and no file: it reads what a reader
// asks for, by number, and writes that to the reader's buffer.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// A Server serves one source on one agent, all of whose notifications it takes.
type Server struct {
	agent   *ferry.Agent
	source  folder.Source
	catalog *catalog
	buffers *pool
	log     *slog.Logger

	mu      sync.Mutex
	readers map[*ferry.Peer]*reader
}

// New marks the agent as a server, so that its ticket can be given out. It doesn't read the source.
func New(agent *ferry.Agent, source folder.Source, log *slog.Logger) (*Server, error) {
	if _, err := agent.Register(nil, &ferry.RegionOptions{Name: protocol.Service, Prot: ferry.RemoteRead}); err != nil {
		return nil, err
	}
	return &Server{
		agent: agent, source: source, catalog: &catalog{source: source}, buffers: newPool(agent),
		log: cmp.Or(log, slog.New(slog.DiscardHandler)), readers: map[*ferry.Peer]*reader{},
	}, nil
}

// Run serves until ctx ends, which is no error. Whatever goes wrong for a reader is told to that
// reader, and the others don't notice.
func (s *Server) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		note, err := s.agent.NextNotification(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		s.readerOf(ctx, note.From, &running).deliver(note.Data)
	}
}

func (s *Server) readerOf(ctx context.Context, peer *ferry.Peer, running *sync.WaitGroup) *reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.readers[peer]; r != nil {
		return r
	}
	work, stop := context.WithCancelCause(ctx)
	r := &reader{server: s, peer: peer, inbox: make(chan []byte, protocol.Slots), stop: stop}
	s.readers[peer] = r
	running.Go(func() {
		if err := r.serve(work); ctx.Err() == nil && peer.Err() == nil {
			s.log.Warn("pull failed", "peer", peer.Name(), "error", err)
			// If this fails, the reader is gone and nobody is left to tell.
			_ = peer.Notify(ctx, protocol.Encode(protocol.Failure{Cause: err.Error()}))
		}
	})
	running.Go(func() {
		select {
		case <-peer.Done():
		case <-ctx.Done():
		}
		stop(peer.Err())
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.readers, peer)
	})
	return r
}
