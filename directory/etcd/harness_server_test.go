package etcd_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
)

// A server is a real etcd, alone in its cluster.
type server struct {
	*daemon.Process
	t      *testing.T
	dir    string
	ports  []int
	scheme string
	flags  []string
}

func startEtcd(t *testing.T) *server { return startEtcdWith(t, "http") }

func startEtcdWith(t *testing.T, scheme string, flags ...string) *server {
	t.Helper()
	daemon.Need(t, "etcd")
	s := &server{t: t, dir: t.TempDir(), scheme: scheme, flags: flags}
	var err error
	s.Process, err = daemon.OnFreePorts(3, s.spawn)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Kill() })
	return s
}

func (s *server) endpoint() string { return fmt.Sprintf("%s://127.0.0.1:%d", s.scheme, s.ports[0]) }

func (s *server) spawn(ports []int) (*daemon.Process, error) {
	s.ports = ports
	peers, health := fmt.Sprint("http://127.0.0.1:", ports[1]), fmt.Sprint("http://127.0.0.1:", ports[2])
	return daemon.Start(s.dir, daemon.Answers(health+"/health", http.StatusOK), "etcd", append([]string{
		"--data-dir=data", "--listen-client-urls=" + s.endpoint(), "--advertise-client-urls=" + s.endpoint(),
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
		"--listen-metrics-urls=" + health, "--heartbeat-interval=20", "--election-timeout=200",
	}, s.flags...)...)
}

// restart follows Kill.
func (s *server) restart() {
	s.t.Helper()
	process, err := s.spawn(s.ports)
	testkit.Must(s.t, err)
	s.Process = process
}

func (s *server) loseData() { testkit.Must(s.t, os.RemoveAll(filepath.Join(s.dir, "data"))) }

func (s *server) client() *clientv3.Client { return s.clientWith(clientv3.Config{}) }

func (s *server) clientWith(cfg clientv3.Config) *clientv3.Client {
	s.t.Helper()
	if cfg.Logger = zap.NewNop(); cfg.Endpoints == nil {
		cfg.Endpoints = []string{s.endpoint()}
	}
	client, err := clientv3.New(cfg)
	testkit.Must(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

// stored returns every key's value.
func (s *server) stored(ctx context.Context) map[string]string {
	s.t.Helper()
	answer, err := s.client().Get(ctx, "", clientv3.WithPrefix())
	testkit.Must(s.t, err)
	values := map[string]string{}
	for _, kv := range answer.Kvs {
		values[string(kv.Key)] = string(kv.Value)
	}
	return values
}
