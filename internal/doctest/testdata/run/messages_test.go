package run

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/ferry/ferry"
)

const tag, mask = 7, 0xff

func TestTagged(test *testing.T) {
	agent, data, buf := newAgent(test), []byte("data"), make([]byte, 4)
	peer := agent.Self()
	check(peer.Send(ctx, tag, []byte("more")))
	//block docs/messages.md 1
	want(test, buf, data)
}

func TestWithoutWaiting(test *testing.T) {
	agent, peer := connected(test)
	buf := make([]byte, 4)
	go peer.Send(ctx, tag, []byte("data"))
	//block docs/messages.md 2
	check(err)
	want(test, string(buf[:info.Len]), "data")
}

func TestStreams(test *testing.T) {
	agent, peer := connected(test)
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") })
	//block docs/messages.md 3
	want(test, string(must(io.ReadAll(must(client.Get("http://localhost/")).Body))), "hello")
}

type blockCache map[string][]byte

func (c blockCache) For(header []byte, size int) []byte {
	c[string(header)] = make([]byte, size)
	return c[string(header)]
}

func TestActive(test *testing.T) {
	agent, peer := connected(test)
	cache, header, payload, reply := blockCache{}, []byte("header"), []byte("payload"), make([]byte, 16)
	//block docs/messages.md 4
	want(test, string(reply[:n]), "stored")
	want(test, cache["header"], payload)
}

func TestAtomics(test *testing.T) {
	const offset, bits, expected, value = 8, 6, 7, 42
	agent, peer := connected(test)
	words := must(agent.Alloc(16, nil))
	key := words.Key()
	//block docs/messages.md 5
	want(test, binary.NativeEndian.Uint64(words.Bytes()[offset:]), uint64(value))
}
