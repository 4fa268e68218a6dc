//go:build unix

package etcd_test

import (
	"errors"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/directory/etcd"
	"github.com/ferry/ferry/internal/testkit"
)

// onBothHosts runs a test with directories on the holder's host, and with some that only have its lease to go by.
func onBothHosts(t *testing.T, test func(t *testing.T, s *server, directory func() *etcd.Directory, lease time.Duration)) {
	t.Parallel()
	if runtime.GOOS == "linux" {
		t.Run("same host", func(t *testing.T) {
			t.Parallel()
			s := startEtcd(t)
			test(t, s, func() *etcd.Directory { return s.directory(longLease) }, longLease)
		})
	}
	t.Run("other host", func(t *testing.T) {
		t.Parallel()
		s := startEtcd(t)
		test(t, s, func() *etcd.Directory {
			d := s.directory(2 * shortLease)
			d.ActAsAnotherHost()
			return d
		}, 2*shortLease)
	})
}

func TestAKilledAgentVanishesWithItsLease(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d := s.directory(0)
	events := watch(t, d)
	s.startPublisher("worker", shortLease).kill()
	_, err := d.Connect(patient(t), newAgent(t, "caller"), "worker")
	testkit.Want(t, err, ferry.ErrNotFound)
	events.want("+worker", "-worker")
	wantListed(t, d)
}

func TestARestartedAgentReplacesItsPredecessor(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *server, directory func() *etcd.Directory, lease time.Duration) {
		d, caller := directory(), newAgent(t, "caller")
		events := watch(t, d)
		predecessor := s.startPublisher("worker", lease)
		events.want("+worker")
		predecessor.kill()
		connected := make(chan error)
		go func() {
			_, err := d.Connect(patient(t), caller, "worker")
			connected <- err
		}()
		successor := newAgent(t, "worker")
		publish(t, directory(), successor)
		events.want("-worker", "+worker")
		testkit.Must(t, <-connected)
		peer, _ := caller.Peer("worker")
		testkit.Must(t, peer.Notify(patient(t), []byte("hello")))
		_, err := successor.NextNotification(patient(t))
		testkit.Must(t, err)
	})
}

func TestASecondLiveAgentIsRefused(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *server, directory func() *etcd.Directory, lease time.Duration) {
		s.startPublisher("worker", lease)
		before := s.stored(patient(t))["/ferry/worker"]
		_, err := directory().Publish(patient(t), newAgent(t, "worker"))
		wantSaid(t, err, ferry.ErrBusy, "a live agent has this name")
		if after := s.stored(patient(t))["/ferry/worker"]; after != before {
			t.Errorf("the entry went from %s to %s", before, after)
		}
	})
}

func TestOneOfManyRivalsGetsAName(t *testing.T) {
	onBothHosts(t, func(t *testing.T, _ *server, directory func() *etcd.Directory, _ time.Duration) {
		const rivals = 6
		outcomes := make(chan error)
		for range rivals {
			d, agent := directory(), newAgent(t, "leader")
			go func() {
				_, err := d.Publish(patient(t), agent)
				outcomes <- err
			}()
		}
		refused := 0
		for range rivals {
			if err := <-outcomes; errors.Is(err, ferry.ErrBusy) {
				refused++
			} else if err != nil {
				t.Error(err)
			}
		}
		if refused != rivals-1 {
			t.Errorf("%d of %d were refused", refused, rivals)
		}
	})
}

func TestAStoppedAgentLearnsThatItLostItsName(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d := s.directory(longLease)
	events := watch(t, d)
	sleeper := s.startPublisher("worker", shortLease)
	testkit.Must(t, sleeper.Process.Signal(syscall.SIGSTOP))
	events.want("+worker", "-worker")
	successor := publish(t, d, newAgent(t, "worker"))
	testkit.Must(t, sleeper.Process.Signal(syscall.SIGCONT))
	if sleeper.lines.Scan(); !strings.Contains(sleeper.lines.Text(), "the name was lost") {
		t.Errorf("it said %q", sleeper.lines.Text())
	}
	testkit.Must(t, successor.Err())
}
