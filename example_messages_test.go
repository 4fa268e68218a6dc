package ferry_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/ferry/ferry"
)

// connected returns an agent, and a second agent's session with it. They would usually be in
// different processes.
func connected(ctx context.Context) (server *ferry.Agent, toServer *ferry.Peer, closeBoth func()) {
	server, err := ferry.New(ferry.Config{Name: "server"})
	check(err)
	client, err := ferry.New(ferry.Config{Name: "client"})
	check(err)
	toServer, err = client.Connect(ctx, server.Ticket())
	check(err)
	return server, toServer, func() {
		check(client.Close())
		check(server.Close())
	}
}

// A receive picks a message by the bits of its tag that the mask names, here the upper half.
func ExamplePeer_Send() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	const logs, results, kindMask = 1 << 32, 2 << 32, 0xFFFFFFFF << 32
	check(toServer.Send(ctx, logs, []byte("starting")))
	check(toServer.Send(ctx, results|7, []byte("forty-two")))

	buf := make([]byte, 64)
	info, err := server.Recv(ctx, results, kindMask, buf)
	check(err)
	fmt.Printf("result %d from %s: %s\n", uint32(info.Tag), info.From.Name(), buf[:info.Len])
	// Output: result 7 from client: forty-two
}

// A receive either ends at once, or gives a Pending that has the same results later.
func ExampleAgent_StartRecv() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	buf := make([]byte, 64)
	info, pending, err := server.StartRecv(0, 0, buf)
	check(toServer.Send(ctx, 1, []byte("hello")))
	if pending != nil {
		info, err = pending.Wait(ctx)
	}
	check(err)
	fmt.Printf("%s\n", buf[:info.Len])
	// Output: hello
}

// Claiming a message tells its length, and keeps other receives from taking it meanwhile.
func ExampleAgent_Claim() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	// A large message stays at its sender until it is received, so Send would wait here.
	sending, err := toServer.StartSend(1, make([]byte, 1<<20))
	check(err)

	message, err := server.Claim(ctx, 0, 0)
	check(err)
	info, err := message.Recv(ctx, make([]byte, message.Info().Len))
	check(err)
	if sending != nil {
		_, err = sending.Wait(ctx)
		check(err)
	}
	fmt.Println(info.Len, "bytes")
	// Output: 1048576 bytes
}

// An active message goes to a handler, so nobody has to post a receive.
func ExamplePeer_SendActive() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	const logLine = 1
	lines := make(chan string, 1)
	check(server.Handle(logLine, func(m ferry.ActiveMessage) {
		text, _ := m.Payload() // fine for up to 64 KiB
		lines <- fmt.Sprintf("%s: %s", m.Header(), text)
	}))

	check(toServer.SendActive(ctx, logLine, []byte("warning"), []byte("low tide")))
	fmt.Println(<-lines)
	// Output: warning: low tide
}

// Send returns when its buffer is free. Flush waits for the arrival at the peer.
func ExamplePeer_Flush() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	check(toServer.Send(ctx, 1, []byte("goodbye")))
	check(toServer.Flush(ctx))

	buf := make([]byte, 64)
	info, pending, err := server.StartRecv(0, 0, buf)
	check(err)
	fmt.Printf("%s, at once: %t\n", buf[:info.Len], pending == nil)
	// Output: goodbye, at once: true
}

func ExamplePeer_Call() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	const shout = 1
	check(server.Handle(shout, func(m ferry.ActiveMessage) {
		text := make([]byte, m.Info().Len)
		_, err := m.Recv(ctx, text)
		if err == nil {
			err = m.Reply(ctx, bytes.ToUpper(text))
		}
		m.Finish(err)
	}))

	reply := make([]byte, 64)
	n, err := toServer.Call(ctx, shout, nil, []byte("ahoy"), reply)
	check(err)
	fmt.Printf("%s\n", reply[:n])
	// Output: AHOY
}

// Package net/http runs over streams unchanged, and so over shared memory on one host.
func ExampleAgent_ListenStream() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()

	listener, err := server.ListenStream("web")
	check(err)
	go func() {
		// It returns when the agent closes.
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s asked for %s", r.RemoteAddr, r.URL.Path)
		}))
	}()

	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return toServer.DialStream(ctx, "web") },
	}}
	response, err := client.Get("http://server/timetable")
	check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(err)
	fmt.Printf("%s\n", body)
	// Output: client/web asked for /timetable
}

// A counter in one agent's memory hands out numbers to its peers.
func ExamplePeer_FetchAdd() {
	ctx := context.Background()
	server, toServer, closeBoth := connected(ctx)
	defer closeBoth()
	counter, err := server.Alloc(8, &ferry.RegionOptions{Name: "next"})
	check(err)
	defer counter.Close(ctx)

	key, err := toServer.Lookup(ctx, "next")
	check(err)
	for range 2 {
		first, err := toServer.FetchAdd(ctx, key, 0, 100)
		check(err)
		fmt.Println("took", first, "to", first+99)
	}
	// Output:
	// took 0 to 99
	// took 100 to 199
}
