//go:build unix

package etcd_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferry/ferry/directory/etcd"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
)

// join adds a member to the cluster of s.
func (s *server) join(name string) *server {
	m := &server{t: s.t, dir: s.t.TempDir(), scheme: "http"}
	var err error
	m.Process, err = daemon.OnFreePorts(3, func(ports []int) (*daemon.Process, error) {
		peers := fmt.Sprint("http://127.0.0.1:", ports[1])
		added, err := s.client().MemberAdd(patient(s.t), []string{peers})
		if err != nil {
			return nil, err
		}
		cluster := []string{name + "=" + peers}
		for _, member := range added.Members {
			if member.Name != "" {
				cluster = append(cluster, member.Name+"="+member.PeerURLs[0])
			}
		}
		m.flags = []string{"--name=" + name, "--initial-cluster-state=existing", "--initial-cluster=" + strings.Join(cluster, ",")}
		return m.spawn(ports)
	})
	testkit.Must(s.t, err)
	s.t.Cleanup(m.Kill)
	return m
}

func TestAStalledMemberHidesNothing(t *testing.T) {
	t.Parallel()
	const lease = 4 * time.Second
	first := startEtcdWith(t, "http", "--strict-reconfig-check=false")
	members := []*server{first, first.join("second"), first.join("third")}
	var endpoints []string
	var stalled, sound *server
	for _, m := range members {
		endpoints = append(endpoints, m.endpoint())
		status, err := m.client().Status(patient(t), m.endpoint())
		testkit.Must(t, err)
		if status.Leader == status.Header.MemberId {
			sound = m
		} else {
			stalled = m
		}
	}
	// The client deals its streams out to the members in turn.
	d := open(t, first.clientWith(clientv3.Config{Endpoints: endpoints}), &etcd.Options{Lease: lease})
	names := []string{"a", "b", "c", "d", "e", "f"}
	for _, name := range names {
		publish(t, d, newAgent(t, name))
	}
	leaving := publish(t, sound.directory(lease), newAgent(t, "leaving"))
	var watchers []watcher
	for range 6 {
		watchers = append(watchers, watch(t, d))
		watchers[len(watchers)-1].want("+a", "+b", "+c", "+d", "+e", "+f", "+leaving")
	}
	time.Sleep(200 * time.Millisecond) // for the last stream to open

	stalled.Pause()
	defer stalled.Resume()
	testkit.Must(t, leaving.Close())
	for _, w := range watchers {
		w.want("-leaving")
	}
	publish(t, sound.directory(lease), newAgent(t, "late"))
	for _, w := range watchers {
		w.want("+late")
	}
	wantListed(t, d, append(names, "late")...)
}
