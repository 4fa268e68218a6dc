//go:build linux

package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
	"github.com/ferry/ferry/internal/testkit"
)

func oneFile(path string) fixedSource {
	return fixedSource{{Path: ".", Kind: folder.Folder, Mode: 0o755}, {Path: path, Kind: folder.File, Mode: 0o644, Size: 3}}
}

func TestBadNamesFromAServerWriteNothing(t *testing.T) {
	parent := tree(t, files{"inside/": ""})
	for _, path := range []string{"../escaped", parent + "/escaped", "..", "a/../../\x1b[2J", partial, strings.Repeat("n", 300)} {
		pull(t, serveSource(t, oneFile(path)), parent+"/inside").fails()
		sameTrees(t, tree(t, files{"inside/": ""}), parent)
	}
}

func receive(t *testing.T, agent *ferry.Agent) (*ferry.Peer, protocol.Message) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	note, err := agent.NextNotification(ctx)
	testkit.Must(t, err)
	message, err := protocol.Decode(note.Data)
	testkit.Must(t, err)
	return note.From, message
}

func TestBadAnswersFromAServer(t *testing.T) {
	for words, answer := range map[string]func(slot int) []byte{
		`"f" was damaged`: func(slot int) []byte {
			return protocol.Encode(protocol.Filled{Slot: slot, Sums: make([]xxh3.Uint128, 1)})
		},
		"0 hashes for 1":   func(slot int) []byte { return protocol.Encode(protocol.Filled{Slot: slot}) },
		"out of turn":      func(int) []byte { return protocol.Encode(protocol.Listed{}) },
		`two\nlines\x1b[m`: func(int) []byte { return protocol.Encode(protocol.Failure{Cause: "two\nlines\x1b[m"}) },
		"version 9":        func(int) []byte { return []byte{9, 9} },
	} {
		agent, destination := newAgent(t), t.TempDir()
		_, err := agent.Register(nil, &ferry.RegionOptions{Name: protocol.Service})
		testkit.Must(t, err)
		reader := pull(t, agent.Ticket(), destination).start()
		peer, _ := receive(t, agent)
		testkit.Must(t, peer.Notify(t.Context(), protocol.Encode(protocol.Page(oneFile("f")))))
		testkit.Must(t, peer.Notify(t.Context(), protocol.Encode(protocol.Listed{})))
		_, fetch := receive(t, agent)
		testkit.Must(t, peer.Notify(t.Context(), answer(fetch.(protocol.Fetch).Slot)))
		reader.fails(words)
		holdsOnly(t, destination)
	}
}

func TestBadRequestsFromAReaderLeaveTheServerWorking(t *testing.T) {
	source := tree(t, files{"f": "abc"})
	ticket := serve(t, source)
	for _, asked := range []protocol.Range{{File: 0}, {File: 2}, {File: 1, Offset: 1, Len: 3}, {File: 1, Len: -1}} {
		agent := newAgent(t)
		peer, err := agent.Connect(t.Context(), ticket)
		testkit.Must(t, err)
		buffer, err := agent.Register(make([]byte, protocol.SlotSize), nil)
		testkit.Must(t, err)
		key, err := buffer.Key().MarshalBinary()
		testkit.Must(t, err)
		testkit.Must(t, peer.Notify(t.Context(), protocol.Encode(protocol.Hello{Buffer: string(key)})))
		testkit.Must(t, peer.Notify(t.Context(), protocol.Encode(protocol.Fetch{Ranges: []protocol.Range{asked}})))
		var last protocol.Message
		for range 3 { // the page, Listed, and the answer
			_, last = receive(t, agent)
		}
		if failure, ok := last.(protocol.Failure); !ok || !strings.Contains(failure.Cause, "malformed") {
			t.Errorf("%+v got %+v", asked, last)
		}
	}
	destination := t.TempDir()
	pull(t, ticket, destination).succeeds()
	sameTrees(t, source, destination)
}
