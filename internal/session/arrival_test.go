package session_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/ferry/ferry"
)

// The race detector is the judge here: without it, a session that is half made shows only rarely.
func TestPeerIsWholeOnceItsNameFindsIt(t *testing.T) {
	uses := map[string]func(*testing.T, *ferry.Peer){
		"close":  func(t *testing.T, p *ferry.Peer) { must(t, p.Close()) },
		"flush":  func(t *testing.T, p *ferry.Peer) { must(t, p.Flush(within(t))) },
		"notify": func(t *testing.T, p *ferry.Peer) { must(t, p.Notify(within(t), []byte(private))) },
		"send":   func(t *testing.T, p *ferry.Peer) { must(t, p.Send(within(t), 1, []byte(private))) },
		"lookup": func(t *testing.T, p *ferry.Peer) {
			_, err := p.Lookup(within(t), "nothing")
			want(t, err, ferry.ErrNotFound)
		},
		"routes": func(t *testing.T, p *ferry.Peer) { _, err := p.Routes(within(t)); must(t, err) },
	}
	for network, transports := range map[string][]string{"shm": {"shm"}, "tcp": {"tcp"}} {
		for name, use := range uses {
			t.Run(network+"/"+name, func(t *testing.T) {
				near, far := start(t, ferry.Config{Transports: transports}), start(t, ferry.Config{Transports: transports})
				var users sync.WaitGroup
				users.Go(func() { use(t, awaitPeer(t, far, near.Name())) })
				_, err := near.Connect(within(t), far.Ticket())
				must(t, err)
				users.Wait()
			})
		}
	}
}

func awaitPeer(t *testing.T, agent *ferry.Agent, name string) *ferry.Peer {
	for ctx := within(t); ; runtime.Gosched() {
		if peer, found := agent.Peer(name); found {
			return peer
		}
		must(t, ctx.Err())
	}
}
