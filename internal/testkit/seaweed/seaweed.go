// Package seaweed runs a real SeaweedFS with its S3 gateway, on loopback, for tests and benchmarks.
package seaweed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/testkit"
)

const program = "weed"

// Users get the identity without Admin, since SeaweedFS makes a missing bucket for an admin's PUT.
const identities = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": "` + adminKey + `", "secretKey": "` + secret + `"}], "actions": ["Admin"]},
	{"name": "user", "credentials": [{"accessKey": "` + userKey + `", "secretKey": "` + secret + `"}], "actions": ["Read", "Write", "List"]}
]}`

// Every bucket has volumes of its own, by default seven.
const masterConfig = "[master.volume_growth]\ncopy_1 = 2\n"

// portFlags are all that SeaweedFS listens on. The first is the gateway's.
var portFlags = []string{
	"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
	"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

// A Server is a running SeaweedFS.
type Server struct {
	_ struct{}

	dir           string
	ports         []int
	process       *os.Process
	exited        chan struct{}
	stop          sync.Once
	client, admin *s3.Client
	buckets       atomic.Int64
}

// Start launches a server that stops with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testkit.Lacks(t, "SeaweedFS (weed in PATH)")
	}
	s, err := Launch(t.TempDir())
	testkit.Must(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Launch starts a server with its data under dir, and waits until it takes objects, which is about
// two seconds. Without weed in PATH the error wraps [exec.ErrNotFound].
func Launch(dir string) (s *Server, err error) {
	// Another process may take a port between its choice and its use.
	for range 3 {
		if s, err = launch(dir); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("start SeaweedFS: %w", err)
	}
	return s, nil
}

func launch(parent string) (*Server, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "seaweed")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, exited: make(chan struct{})}
	if err := s.spawn(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.client, s.admin = s.newClient(userKey), s.newClient(adminKey)
	if err := s.awaitReady(context.Background()); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		s.Stop()
		return nil, fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-2000):])
	}
	return s, nil
}

func (s *Server) spawn() (err error) {
	for name, text := range map[string]string{"s3.json": identities, "master.toml": masterConfig} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if s.ports, err = freePorts(len(portFlags)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-volume.max=1000", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock")
	for i, flag := range portFlags {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, s.ports[i]))
	}
	// SeaweedFS takes settings and identities from its environment and home.
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=."}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, diesWithParent()
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the child dies with the thread that made it
		defer runtime.UnlockOSThread()
		defer close(s.exited)
		err := cmd.Start()
		s.process = cmd.Process
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	return <-started
}

func freePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// Kill ends the process at once, as a crash would.
func (s *Server) Kill() {
	_ = s.process.Kill()
	<-s.exited
}

// Stop ends the server and removes its data. It may follow Pause, Kill or itself.
func (s *Server) Stop() {
	s.stop.Do(func() {
		s.Kill()
		_ = os.RemoveAll(s.dir)
		// No flag moves these sockets.
		for i, service := range []string{"s3", "master", "volume", "filer"} {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, s.ports[2*i+1]))
		}
	})
}
