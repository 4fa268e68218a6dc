package etcd_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/directory/etcd"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

func wantSaid(t *testing.T, err, kind error, text string) {
	t.Helper()
	testkit.Want(t, err, kind)
	if !strings.Contains(err.Error(), text) {
		t.Errorf("%q doesn't say %q", err, text)
	}
}

func TestAgentsFindEachOtherByName(t *testing.T) {
	s := startEtcd(t)
	testkit.CheckLeaks(t)
	theirs, ours := s.directory(0), s.directory(0)
	decode, prefill := newAgent(t, "decode"), newAgent(t, "prefill/0 é")

	_, err := ours.Connect(patient(t), decode, prefill.Name())
	wantSaid(t, err, ferry.ErrNotFound, prefill.Name())
	_, err = ours.Wait(brief(t), prefill.Name())
	testkit.Want(t, err, context.DeadlineExceeded)

	waited := make(chan error)
	go func() {
		_, err := ours.Wait(patient(t), prefill.Name())
		waited <- err
	}()
	_, err = prefill.Register([]byte("cache"), &ferry.RegionOptions{Name: "kv"})
	testkit.Must(t, err)
	publish(t, theirs, prefill)
	testkit.Must(t, <-waited)

	peer, err := ours.Connect(patient(t), decode, prefill.Name())
	testkit.Must(t, err)
	key, err := peer.Lookup(patient(t), "kv")
	testkit.Must(t, err)
	into, err := decode.Register(make([]byte, 5), nil)
	testkit.Must(t, err)
	testkit.Must(t, peer.Read(patient(t), into.Key().Span(), key.Span()))
	if got := string(into.Bytes()); got != "cache" {
		t.Errorf("read %q", got)
	}
	_, err = ours.Connect(patient(t), newAgentWith(t, ferry.Config{Secret: "another"}), prefill.Name())
	testkit.Want(t, err, ferry.ErrAuth)
}

func TestAWatchSeesEveryWayToLeave(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d, closing := s.directory(longLease), s.directory(longLease)
	first := publish(t, d, newAgent(t, "b"))
	events := watch(t, d)
	events.want("+b")
	second := newAgent(t, "a")
	following := publish(t, d, second)
	publish(t, closing, newAgent(t, "c"))
	events.want("+a", "+c")
	wantListed(t, d, "a", "b", "c")

	testkit.Must(t, first.Close())
	testkit.Want(t, first.Err(), ferry.ErrClosed)
	events.want("-b")
	testkit.Must(t, second.Close())
	events.want("-a")
	wantSaid(t, following.Err(), ferry.ErrClosed, "the agent was closed")
	testkit.Must(t, closing.Close())
	events.want("-c")
	wantListed(t, d)

	testkit.Must(t, d.Close())
	events.want("ferry: watch: closed: the directory was closed")
	_, err := d.List(patient(t))
	testkit.Want(t, err, ferry.ErrClosed)
}

func TestNoSecretReachesEtcd(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d := s.directory(0)
	_, err := d.Publish(patient(t), newAgentWith(t, ferry.Config{Name: "loner"}))
	wantSaid(t, err, ferry.ErrInvalid, "Config.Secret")
	publish(t, d, newAgent(t, "member"))

	stored := s.stored(patient(t))
	var record struct{ Ticket string }
	testkit.Must(t, json.Unmarshal([]byte(stored["/ferry/member"]), &record))
	ticket, err := wire.ParseTicket(record.Ticket)
	testkit.Must(t, err)
	if len(stored) != 1 || ticket.Secret != "" || strings.Contains(stored["/ferry/member"], secret) {
		t.Errorf("etcd holds %q", stored)
	}
	_, err = newAgentWith(t, ferry.Config{}).Connect(patient(t), record.Ticket)
	testkit.Want(t, err, ferry.ErrAuth)
}

func TestFleetsStayApart(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	spaced := s.client()
	spaced.KV, spaced.Watcher = namespace.NewKV(spaced.KV, "space"), namespace.NewWatcher(spaced.Watcher, "space")
	fleets := map[string]*etcd.Directory{
		"inner/x": open(t, s.client(), &etcd.Options{Prefix: "/f"}),
		"x":       open(t, s.client(), &etcd.Options{Prefix: "/f/inner/"}),
		"y":       open(t, s.client(), &etcd.Options{Prefix: "/f2"}),
		"z":       open(t, spaced, &etcd.Options{Prefix: "/f"}),
	}
	for name, d := range fleets {
		events := watch(t, d)
		publish(t, d, newAgent(t, name))
		events.want("+" + name)
	}
	for name, d := range fleets {
		wantListed(t, d, name)
	}
}

func TestForeignEntriesHarmNoOthers(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	d, client, agent := s.directory(0), s.client(), newAgent(t, "good")
	publish(t, d, agent)
	withSecret := newAgentWith(t, ferry.Config{Name: "telling"}).Ticket()
	for name, c := range map[string]struct{ value, cause string }{
		"text":    {"hello", "is not one of ferry's"},
		"newer":   {`{"version": 2, "ticket": []}`, "has version 2"},
		"broken":  {`{"version": 1, "ticket": "x"}`, "has a bad ticket"},
		"huge":    {strings.Repeat(" ", 100_000), "has 100000 bytes"},
		"telling": {`{"version": 1, "ticket": "` + withSecret + `"}`, "carries a secret"},
		"posing":  {s.stored(patient(t))["/ferry/good"], "names another agent"},
	} {
		_, err := client.Put(patient(t), "/ferry/"+name, c.value)
		testkit.Must(t, err)
		_, err = d.Connect(patient(t), agent, name)
		wantSaid(t, err, ferry.ErrInvalid, c.cause)
	}
	wantListed(t, d, "good")
	_, err := d.Publish(patient(t), newAgent(t, "text"))
	wantSaid(t, err, ferry.ErrBusy, "without a lease")
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	client := startEtcd(t).client()
	_, err := etcd.New(nil, nil)
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = etcd.New(clientv3.NewCtxClient(t.Context()), nil)
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = etcd.New(client, &etcd.Options{Lease: -1})
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = etcd.New(client, &etcd.Options{Lease: 25 * time.Hour})
	testkit.Want(t, err, ferry.ErrLimit)

	d, agent := open(t, client, nil), newAgent(t, "a")
	_, err = d.Publish(patient(t), nil)
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = d.Wait(patient(t), "")
	testkit.Want(t, err, ferry.ErrInvalid)
	_, err = d.Connect(patient(t), agent, strings.Repeat("n", 10_000))
	testkit.Want(t, err, ferry.ErrLimit)
	client.Close()
	_, err = d.Wait(patient(t), "a")
	wantSaid(t, err, ferry.ErrClosed, "the etcd client was closed")
}

// A fleet is upgraded one agent at a time, so this entry must be read for good.
func TestTheStoredForm(t *testing.T) {
	t.Parallel()
	const ticket = "ferryaebqayjpmidqaaaaaaaaaaaaaaaaaaaaaaaacailaaytenzogaxdalrrhiyqaabqk4liu"
	s := startEtcd(t)
	_, err := s.client().Put(patient(t), "/ferry/a%2Fb", `{"version":1,"ticket":"`+ticket+`","holder":"H","place":"P","later":true}`)
	testkit.Must(t, err)
	entry, err := s.directory(0).Wait(patient(t), "a/b")
	if err != nil || entry.Name != "a/b" || entry.Ticket != ticket {
		t.Errorf("got %+v, %v", entry, err)
	}
}

func TestTheExample(t *testing.T) {
	t.Setenv("ETCD_ENDPOINT", startEtcd(t).endpoint())
	testkit.WantPrinted(t, Example, "connected to prefill-0\n")
}
