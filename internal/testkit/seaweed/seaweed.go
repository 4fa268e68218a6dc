// Package seaweed runs a real SeaweedFS with its S3 gateway, on loopback, for tests and benchmarks.
package seaweed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
)

// Program must be in PATH.
const Program = "weed"

// Users get the identity without Admin, since SeaweedFS makes a missing bucket for an admin's PUT.
const identities = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": "` + adminKey + `", "secretKey": "` + secret + `"}], "actions": ["Admin"]},
	{"name": "user", "credentials": [{"accessKey": "` + userKey + `", "secretKey": "` + secret + `"}], "actions": ["Read", "Write", "List"]}
]}`

// Bucket is the only one, and has one volume: SeaweedFS makes no second in its first 15 s.
const Bucket = "shelf"

const masterConfig = "[master.volume_growth]\ncopy_1 = 1\n"

// portFlags are all that SeaweedFS listens on. The first is the gateway's.
var portFlags = []string{
	"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
	"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

// A Server is a running SeaweedFS.
type Server struct {
	*daemon.Process
	dir           string
	ports         []int
	client, admin *s3.Client
}

// Start launches a server that stops with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	daemon.Need(t, Program)
	s, err := Launch(t.TempDir())
	testkit.Must(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Launch starts a server with its data under parent, and waits until it takes objects, which is about
// two seconds.
func Launch(parent string) (s *Server, err error) {
	s = &Server{}
	if s.dir, err = os.MkdirTemp(parent, "seaweed"); err != nil {
		return nil, err
	}
	if s.Process, err = daemon.OnFreePorts(len(portFlags), s.spawn); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

func (s *Server) spawn(ports []int) (*daemon.Process, error) {
	for name, text := range map[string]string{"s3.json": identities, "master.toml": masterConfig} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	s.ports = ports
	s.client, s.admin = s.newClient(userKey), s.newClient(adminKey)
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-volume.max=1000", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	for i, flag := range portFlags {
		args = append(args, fmt.Sprintf("-%s=%d", flag, ports[i]))
	}
	return daemon.Start(s.dir, s.takesObjects, Program, args...)
}

// Stop ends the server and removes its data. It may follow Pause, Kill or itself.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
	// No flag moves these sockets.
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, s.ports[2*i+1]))
	}
}
