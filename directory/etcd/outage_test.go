//go:build unix

package etcd_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
)

// keepWriting runs checked transfers until the function that it returns is called.
func keepWriting(t *testing.T, from, to *ferry.Agent, peer *ferry.Peer) (stop func() error) {
	source, err := from.Register(make([]byte, 1<<16), nil)
	testkit.Must(t, err)
	destination, err := to.Register(make([]byte, 1<<16), nil)
	testkit.Must(t, err)
	ctx, ending, outcome := patient(t), make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for round, last := 1, false; err == nil && !last; round++ {
			select {
			case <-ending:
				last = true
			case <-time.After(5 * time.Millisecond):
			}
			copy(source.Bytes(), fmt.Sprint(round))
			if err = peer.Write(ctx, source.Key().Span(), destination.Key().Span()); err == nil && !bytes.Equal(source.Bytes(), destination.Bytes()) {
				err = fmt.Errorf("wrong bytes in round %d", round)
			}
		}
		outcome <- err
	}()
	return func() error {
		close(ending)
		return <-outcome
	}
}

func TestAnOutageBreaksNothing(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(s *server, meanwhile func()){
		"restart":   func(s *server, meanwhile func()) { s.Kill(); meanwhile(); s.restart() },
		"lost data": func(s *server, meanwhile func()) { s.Kill(); s.loseData(); meanwhile(); s.restart() },
		"stall":     func(s *server, meanwhile func()) { s.Pause(); meanwhile(); time.Sleep(shortLease); s.Resume() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startEtcd(t)
			d, a, b := s.directory(shortLease), newAgent(t, "a"), newAgent(t, "b")
			first, second := publish(t, d, a), publish(t, s.directory(shortLease), b)
			peer, err := d.Connect(patient(t), a, "b")
			testkit.Must(t, err)
			events := watch(t, d)
			events.want("+a", "+b")
			stop := keepWriting(t, a, b, peer)

			late, published := newAgent(t, "late"), make(chan error, 1)
			outage(s, func() {
				_, err := d.List(brief(t))
				wantSaid(t, err, context.DeadlineExceeded, "no answer from etcd at ["+s.endpoint())
				go func() {
					_, err := d.Publish(patient(t), late)
					published <- err
				}()
			})
			testkit.Must(t, <-published)
			// By then an entry that nobody renews has ended.
			time.Sleep(2 * shortLease)
			for _, name := range []string{"a", "b"} {
				_, err := d.Wait(patient(t), name)
				testkit.Must(t, err)
			}
			testkit.Must(t, stop())
			testkit.Must(t, first.Err())
			testkit.Must(t, second.Err())

			// A lease may end in the outage, so a name may leave, but it has to come back.
			for present := map[string]bool{"a": true, "b": true}; len(present) < 3; {
				switch event := <-events.events; {
				case len(event) > 1 && event[0] == '+' && !present[event[1:]]:
					present[event[1:]] = true
				case len(event) > 1 && event[0] == '-' && present[event[1:]]:
					delete(present, event[1:])
				default:
					t.Fatalf("the watch gave %q, with %v present", event, present)
				}
			}
		})
	}
}

func TestAWatchDropsWhoeverDiedWithEtcdsData(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	doomed := s.startPublisher("doomed", longLease)
	d := s.directory(2 * shortLease)
	publish(t, d, newAgent(t, "survivor"))
	events := watch(t, d)
	events.want("+doomed", "+survivor")
	s.Kill()
	doomed.kill()
	s.loseData()
	s.restart()
	events.want("-doomed")
	wantListed(t, d, "survivor")
}

func TestAWatchCatchesUpAfterACompaction(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	leaving := s.startPublisher("leaving", longLease)
	events := watch(t, s.directory(longLease))
	events.want("+leaving")
	leaving.kill()

	// etcd goes on at another port, where the watch can't see it.
	s.Kill()
	ports := s.ports
	var err error
	s.Process, err = daemon.OnFreePorts(len(ports), s.spawn)
	testkit.Must(t, err)
	client := s.client()
	_, err = client.Delete(patient(t), "/ferry/leaving")
	testkit.Must(t, err)
	s.startPublisher("joining", longLease)
	answer, err := client.Put(patient(t), "other", "")
	testkit.Must(t, err)
	_, err = client.Compact(patient(t), answer.Header.Revision, clientv3.WithCompactPhysical())
	testkit.Must(t, err)
	s.Kill()
	s.ports = ports
	s.restart()
	events.want("-leaving", "+joining")
}

func TestADeletedEntryComesBack(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d := s.directory(2 * shortLease)
	publish(t, d, newAgent(t, "a"))
	events := watch(t, d)
	events.want("+a")
	_, err := s.client().Delete(patient(t), "/ferry/a")
	testkit.Must(t, err)
	events.want("-a", "+a")
}

func TestClosingInAnOutageSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d := s.directory(longLease)
	publish(t, d, newAgent(t, "a"))
	s.Kill()
	wantSaid(t, d.Close(), ferry.ErrUnreachable, "the entry stays until its lease ends")
}
