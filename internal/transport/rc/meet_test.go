//go:build linux

package rc

import (
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/fakeverbs"
	"github.com/ferry/ferry/internal/topo"
)

func TestOnlyAProofThatIsNewerThanAFailureBringsAPathUp(t *testing.T) {
	const failure = "another pair has failed"
	near, far := provedPath(t)
	prove := func(meanwhile func()) {
		mine, theirs := connection(t)
		var serving sync.WaitGroup
		defer serving.Wait()
		serving.Go(func() { far.Serve(t.Context(), theirs) })
		p, err := near.open(t.Context(), interrupted{mine, meanwhile}, shape{sends: 2})
		testkit.Must(t, err)
		mine.Close()
		p.close()
	}
	if prove(func() { near.Rail.Set(failure) }); near.Rail.WhyDown() != failure {
		t.Fatalf("after an older proof the path is down for %q, want %q", near.Rail.WhyDown(), failure)
	}
	if prove(func() {}); !near.Rail.IsUp() {
		t.Fatalf("after a newer proof the path is still down: %s", near.Rail.WhyDown())
	}
}

// interrupted has something happen in the middle of a meeting.
type interrupted struct {
	net.Conn
	meanwhile func()
}

func (c interrupted) Write(b []byte) (int, error) {
	c.meanwhile()
	return c.Conn.Write(b)
}

// provedPath returns both ends of a path between two fake NICs.
func provedPath(t *testing.T) (near, far *Path) {
	testkit.NeedVerbsHeaders(t)
	library, err := fakeverbs.Build(t.TempDir())
	testkit.Must(t, err)
	survey := func(device string, conn net.Conn, dialler bool) *Path {
		defer conn.Close()
		driver := Driver{Options: Options{Devices: []string{device}}, Linker: library.Linker, Library: library.Path}
		host, whyNot, err := Open(driver, time.Minute, slog.New(slog.DiscardHandler))
		if host == nil {
			t.Error(whyNot, err)
			return nil
		}
		t.Cleanup(host.Close)
		paths, whyNone, err := host.Survey(t.Context(), conn, dialler, topo.NewMachine(t.TempDir()))
		if paths == nil {
			t.Error(whyNone, err)
			return nil
		}
		paths.Start(false, func(*Path) {})
		return paths.Parallel()[0]
	}
	mine, theirs := connection(t)
	var accepting sync.WaitGroup
	accepting.Go(func() { far = survey("fake1", theirs, false) })
	near = survey("fake0", mine, true)
	if accepting.Wait(); t.Failed() {
		t.FailNow()
	}
	return near, far
}

// connection is no net.Pipe, since both ends of a meeting write before they read.
func connection(t *testing.T) (dialled, accepted net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	dialled, err = net.Dial("tcp", listener.Addr().String())
	testkit.Must(t, err)
	accepted, err = listener.Accept()
	testkit.Must(t, err)
	return dialled, accepted
}
