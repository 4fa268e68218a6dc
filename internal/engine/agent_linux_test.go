package engine

import (
	"testing"
	"time"

	"github.com/ferry/ferry/internal/message"
	"github.com/ferry/ferry/internal/testkit"
)

func TestAStalledPeerLeavesAClosingAgentTimeForItsRegions(t *testing.T) {
	const timeout = 2 * time.Second
	var err error
	for range 3 { // a busy machine may take the tenth, but without it every try fails
		v := startVisit(t, nil)
		v.agent.cfg.PeerTimeout = timeout
		v.attachLink().stalled.Store(true)
		testkit.Must(t, v.peer.channel.Send(v.ctx, 1, []byte("never taken"), message.Eager))
		slow := v.agent.regions.Find(v.keys[readWrite])
		testkit.Must(t, slow.Holds.During(func() { slow.AfterDrain(func() { time.Sleep(timeout / 100) }) }))

		began := time.Now()
		err = v.agent.Close()
		if took := time.Since(began); took < timeout*9/10 {
			t.Fatalf("the session was given up after %v", took)
		}
		if err == nil {
			return
		}
	}
	t.Fatal(err)
}
