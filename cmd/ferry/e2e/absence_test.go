//go:build linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

// endlessTree has a sparse file that no pull finishes before the test steps in.
func endlessTree(t *testing.T) string {
	source := tree(t, files{"large": noise(part)})
	testkit.Must(t, os.Truncate(source+"/large", 16<<30))
	return source
}

// signalServer sends a server a signal in the middle of a pull.
func signalServer(t *testing.T, signal syscall.Signal) (server, reader *process, ticket, destination string) {
	server, destination = command(t, "serve", endlessTree(t)), t.TempDir()
	ticket = server.ticket()
	reader = pull(t, ticket, destination).start()
	awaitFirstPart(t, destination)
	testkit.Must(t, server.Process.Signal(signal))
	return server, reader, ticket, destination
}

func TestAStoppedServer(t *testing.T) {
	_, reader, _, destination := signalServer(t, syscall.SIGSTOP)
	// The other tests run while the silence lasts.
	t.Parallel()
	reader.fails("lost the server")
	holdsOnly(t, destination)
}

func TestAKilledServer(t *testing.T) {
	_, reader, ticket, destination := signalServer(t, syscall.SIGKILL)
	reader.fails("lost the server")
	holdsOnly(t, destination)
	pull(t, ticket, destination).fails("unreachable")
}

func TestAnInterruptedServer(t *testing.T) {
	server, reader, _, _ := signalServer(t, syscall.SIGINT)
	reader.fails("lost the server")
	server.succeeds()
	mentions(t, server.stderr.String(), "this host only")
}

func TestReadersThatDieOrStopHoldUpNoOther(t *testing.T) {
	source := endlessTree(t)
	ticket := command(t, "serve", "--transports=tcp", source).ticket()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		destination := t.TempDir()
		reader := pull(t, ticket, destination).start()
		awaitFirstPart(t, destination)
		testkit.Must(t, reader.Process.Signal(signal))
	}
	put(t, source, files{"large": noise(2 * part)})
	destination := t.TempDir()
	pull(t, ticket, destination).succeeds()
	sameTrees(t, source, destination)
}
