package tcp

import (
	"bytes"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/seal"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// opaque hides that a connection is a TCP socket, as on the systems that have no sys.Socket.
type opaque struct{ net.Conn }

func connect(t *testing.T, a, b *Link, wrap func(net.Conn) net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	testkit.Must(t, err)
	far, err := listener.Accept()
	testkit.Must(t, err)
	attached := make(chan error)
	go func() { attached <- b.Attach(wrap(far), NewSocket, func() {}) }()
	testkit.Must(t, a.Attach(wrap(near), NewSocket, func() {}))
	testkit.Must(t, <-attached)
}

// watch runs a link's Wait, and returns a channel that tells of each return.
func watch(t *testing.T, l *Link) <-chan struct{} {
	woken, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		for l.Wait() {
			select {
			case woken <- struct{}{}:
			default:
			}
		}
	}()
	t.Cleanup(func() {
		l.Close()
		<-done
	})
	return woken
}

func awaitFrame(t *testing.T, l *Link) (head wire.Head, word uint64, body []byte) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); head == 0; head, word, body = l.Next() {
		if time.Now().After(deadline) {
			t.Fatal("no frame comes")
		}
	}
	return head, word, body
}

var wraps = map[string]func(net.Conn) net.Conn{
	"socket":  func(conn net.Conn) net.Conn { return conn },
	"relayed": func(conn net.Conn) net.Conn { return opaque{conn} },
	"sealed": func(conn net.Conn) net.Conn {
		sealed := seal.New(conn, nil)
		sealed.AddChecksums()
		return sealed
	},
}

func TestFramesArriveOnceAndInOrderOverASeriesOfConnections(t *testing.T) {
	for name, wrap := range wraps {
		t.Run(name, func(t *testing.T) {
			testkit.CheckLeaks(t)
			sender, receiver := NewLink(func() {}), NewLink(func() {})
			senderWoken, receiverWoken := watch(t, sender), watch(t, receiver)
			connect(t, sender, receiver, wrap)

			const frames = 2000
			source := rand.NewChaCha8([32]byte{})
			random, pool := rand.New(source), make([]byte, wire.MaxInline+frames)
			_, _ = source.Read(pool)
			bodies := make([][]byte, frames)
			for i := range bodies {
				bodies[i] = pool[i:][:random.IntN(1<<random.IntN(17)+1)]
			}
			put := func(i int) bool {
				head, body := wire.NewHead(wire.Tagged, 0, len(bodies[i])), bytes.Clone(bodies[i])
				defer clear(body)
				if i%2 == 0 {
					return sender.PutAhead(head, uint64(i), body)
				}
				return sender.Put(head, uint64(i), nil, body)
			}
			for sent, got := 0, 0; got < frames; {
				for sent < frames && put(sent) {
					sent++
				}
				sender.Next() // for the acknowledgements
				if head, word, body := receiver.Next(); head != 0 {
					if word != uint64(got) || !bytes.Equal(body, bodies[got]) {
						t.Fatalf("frame %d arrives as number %d, with %d bytes of %d", got, word, len(body), len(bodies[got]))
					}
					if got++; got%97 == 0 {
						connect(t, sender, receiver, wrap)
					} else if got%41 == 0 {
						sender.Rest()
						sender.Rest()
						receiver.Rest()
					}
				} else if receiver.Arm() {
					select {
					case <-receiverWoken:
					case <-senderWoken:
					case <-time.After(30 * time.Second):
						t.Fatalf("nothing wakes, with %d frames sent and %d received", sent, got)
					}
				}
			}
		})
	}
}

func TestAnswersCarryTheAcknowledgementsAndAreSentAgainWhole(t *testing.T) {
	for name, wrap := range wraps {
		t.Run(name, func(t *testing.T) {
			from, to := NewLink(func() {}), NewLink(func() {})
			watch(t, from)
			watch(t, to)
			connect(t, from, to, wrap)
			source := rand.NewChaCha8([32]byte{})
			for turn := range uint64(200) {
				want := make([]byte, wire.MaxInline-turn)
				_, _ = source.Read(want)
				data := bytes.Clone(want)
				if !from.PutAhead(wire.NewHead(wire.Tagged, 0, len(data)), turn, data) {
					t.Fatalf("no room in turn %d", turn)
				}
				if clear(data); turn%23 == 0 {
					connect(t, from, to, wrap)
				}
				if _, word, body := awaitFrame(t, to); word != turn || !bytes.Equal(body, want) {
					t.Fatalf("turn %d arrives as %d, with %d bytes of %d", turn, word, len(body), len(want))
				}
				if kept := to.out.end - to.out.acked; kept > 2*ackEvery {
					t.Fatalf("%d bytes are unacknowledged in turn %d", kept, turn)
				}
				from, to = to, from
			}
		})
	}
}

func TestBytesThatAreNoFrameAreReported(t *testing.T) {
	for name, head := range map[string]wire.Head{
		"a head of zeros":                  0,
		"a body past the limit":            wire.NewHead(wire.Tagged, 0, wire.MaxLinkBody+1),
		"an acknowledgement of the unsent": wire.NewHead(wire.LinkAck, 0, 0),
	} {
		t.Run(name, func(t *testing.T) {
			sender, receiver := NewLink(func() {}), NewLink(func() {})
			watch(t, sender)
			watch(t, receiver)
			connect(t, sender, receiver, func(conn net.Conn) net.Conn { return conn })
			sender.Put(head, 1<<40, nil, make([]byte, head.Size()))
			if got, _, _ := awaitFrame(t, receiver); got.Kind() != wire.LinkDamaged {
				t.Fatalf("got a frame of kind %d", got.Kind())
			}
		})
	}
}
