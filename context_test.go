package ferry_test

import (
	"context"
	"errors"
	"testing"

	"github.com/ferry/ferry"
)

func TestANilContextIsInvalid(t *testing.T) {
	agent, other := newAgent(t, ferry.Config{}), anotherAgent(t, ferry.Config{})
	remote, err := agent.Connect(t.Context(), other.Ticket())
	must(t, err)
	var none context.Context
	refuses := func(call string, err error) {
		t.Helper()
		if !errors.Is(err, ferry.ErrInvalid) {
			t.Errorf("%s gives %v", call, err)
		}
	}

	for _, peer := range []*ferry.Peer{agent.Self(), remote} {
		empty := newList(t)
		transfer, err := peer.NewTransfer(ferry.Request{Op: ferry.Read, Local: empty.All(), Remote: empty.All()})
		must(t, err)
		refuses("Post", transfer.Post(none))
		refuses("Read", peer.Read(none, ferry.Span{}, ferry.Span{}))
		refuses("Write", peer.Write(none, ferry.Span{}, ferry.Span{}))
		refuses("Prepare", peer.Prepare(none, empty))
		refuses("Notify", peer.Notify(none, []byte("hello")))
		refuses("Flush", peer.Flush(none))
		_, err = peer.Lookup(none, "any")
		refuses("Lookup", err)
	}
	_, err = agent.Connect(none, other.Ticket())
	refuses("Connect", err)
	_, err = agent.NextNotification(none)
	refuses("NextNotification", err)
	refuses("Region.Close", keeper(t)(agent.Alloc(1, nil)).Close(none))
}
