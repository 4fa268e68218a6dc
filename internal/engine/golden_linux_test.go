package engine

import (
	"bytes"
	"testing"

	"github.com/ferry/ferry/internal/plan"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// Package wire pins each frame's bytes. These tests pin what an agent puts in them, and makes of them.

const (
	// goldenKey is the readWrite region's. It is symmetric, so it pins how those are made too.
	goldenKey = " 2b26a0ad7cea0407dcedceec45616cfe  0001 00*6  0f 00 "
	storeKey  = " 7bcdc2a6eda52de29c5a28f4fd60438d  0001 00*6  0f 00 "
	noPlace   = " 00*8 "
	// theGrants are for those two.
	theGrants = "02000000  01 00*7 02 00*18 00 00" + noPlace + "04 00*7 03 00*18 00 00" + noPlace
)

// visitorsCalls are in the order made. A frame that is no call has no result.
var visitorsCalls = []struct {
	wire.FrameType
	body, result string
}{
	{wire.Ping, "", ""},
	{wire.Lookup, "'1'", goldenKey},
	{wire.Resolve, "02000000" + goldenKey + storeKey, theGrants},
	{wire.OpenRun, "03 00*7 02 01  01000000 04 00*7 00*8 08 00*7", ""},
	{wire.EndRun, "03 00*7 01", ""},
	{wire.FenceLane, "09 00*7", ""},
	{wire.Notify, "01 00*7 'second'", ""},
	{wire.Notify, "00*8 'first'", ""},
	{wire.Credit, "000001 00*5", ""},
	{wire.Revoke, "09 00*7", ""},
	{wire.Released, "09 00*7", ""},
	{wire.Nudge, "", ""},
	{wire.Ping, "", ""},
}

func TestAnAgentAnswersGoldenControlFrames(t *testing.T) {
	v := startVisit(t, nil)
	for _, c := range visitorsCalls {
		if !c.IsCall() {
			testkit.Must(t, v.session.Send(c.FrameType, testkit.Spell(c.body)))
			continue
		}
		var result []byte
		testkit.Must(t, v.session.Call(v.ctx, c.FrameType, testkit.Spell(c.body), func(d *wire.Decoder) error {
			result = bytes.Clone(d.Rest())
			return nil
		}))
		v.wantBytes(result, c.result)
	}
	for _, want := range []string{"'first'", "'second'"} {
		n, err := v.agent.TryNotification()
		testkit.Must(t, err)
		v.wantBytes(n.Data, want)
	}
}

func (v *visit) wantBytes(got []byte, golden string) {
	v.Helper()
	if want := testkit.Spell(golden); !bytes.Equal(got, want) {
		v.Fatalf("got\n% x, want\n% x", got, want)
	}
}

// wantFrame answers a call with the result.
func (v *visit) wantFrame(t wire.FrameType, body, result string) {
	v.Helper()
	select {
	case f := <-v.frames:
		if f.FrameType != t {
			v.Fatalf("got a frame of type %d, want %d", f.FrameType, t)
		}
		if v.wantBytes(f.body, body); t.IsCall() {
			v.session.Reply(f.call, nil, testkit.Spell(result))
		}
	case <-v.ctx.Done():
		v.Fatalf("no frame of type %d comes", t)
	}
}

// meanwhile starts a call of the agent's. Its result waits for that to succeed.
func (v *visit) meanwhile(call func() error) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() {
		v.Helper()
		testkit.Must(v, <-done)
	}
}

func TestAnAgentSendsGoldenControlFrames(t *testing.T) {
	v := startVisit(t, nil)
	v.wantFrame(wire.Revoke, "05 00*7", "")

	var key wire.Key
	wait := v.meanwhile(func() (err error) { key, err = v.peer.Lookup(v.ctx, "kv"); return err })
	v.wantFrame(wire.Lookup, "'kv'", storeKey)
	if wait(); key != v.keys[stored] {
		t.Fatalf("Lookup gives %#v", key)
	}

	testkit.Must(t, v.peer.Notify(v.ctx, []byte("hi"), true))
	v.wantFrame(wire.Notify, "00*8 'hi'", "")
	testkit.Must(t, v.session.Send(wire.Notify, make([]byte, 8+creditStep)))
	_, err := v.agent.NextNotification(v.ctx)
	testkit.Must(t, err)
	v.wantFrame(wire.Credit, "400001 00*5", "")

	// The visitor refuses the READ's lane, so the run is aborted.
	transfer, err := v.peer.NewTransfer(wire.Read, v.whole(v.keys[readWrite]), v.whole(key), nil, nil)
	testkit.Must(t, err)
	testkit.Must(t, transfer.Post(v.ctx))
	v.wantFrame(wire.Resolve, "01000000"+storeKey, "01000000 09 00*7 03 00*18 00 00"+noPlace)
	v.wantFrame(wire.OpenRun, "01 00*7 01 01  01000000 09 00*7 0001 00*6 0001 00*6", "")
	v.wantFrame(wire.EndRun, "01 00*7 00", "")

	v.peer.remote.linker.want(0)
	v.wantFrame(wire.OpenLink, "00*8", "")
}

func (v *visit) whole(key wire.Key) plan.Choice {
	list, err := plan.NewList(1, func(int) plan.Span { return plan.Span{Key: key, Len: key.Size} })
	testkit.Must(v, err)
	return plan.Choice{List: list, All: true}
}

const (
	goldenRequests = `
		02 00 0100 02000000 02000000 03000000 00*8   01 00*7 02000000 00000000  00*8 01000000 01000000   01 00*7 03 00*7  00*56 'abc'
		01 00 0200 01000000 01000000 04000000 00*8   00*8 04000000 00000000   01 00*7
		00 01 0000 00*20
		01 01 0300 01000000 01000000 01000000 00*8   00*8 01000000 00000000   05 00*7`
	goldenResponses = `
		0100 00 00 01000000 00
		0200 01 00 04000000 00*47  00 'ab' 00   0200 00 00 01000000 00
		0300 00 00 33000000 05 05 00*7 ff*8 2000 'stale key: the region was closed'`
)

func TestAnAgentAnswersGoldenLaneRequests(t *testing.T) {
	v := startVisit(t, nil)
	v.wantBytes(v.serveLane(testkit.Spell(goldenRequests)), goldenResponses)
	v.wantBytes(v.memory(writeOnly)[:1], "'c'")
}
