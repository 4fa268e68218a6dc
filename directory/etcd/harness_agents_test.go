package etcd_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/directory/etcd"
	"github.com/ferry/ferry/internal/testkit"
)

const (
	secret = "the fleet's secret"
	// shortLease is for the tests that wait for one to end, and longLease for those that must not.
	shortLease, longLease = 2 * time.Second, time.Hour
	childVariable         = "FERRY_TEST_PUBLISHER"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func brief(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func newAgent(t *testing.T, name string) *ferry.Agent {
	return newAgentWith(t, ferry.Config{Name: name, Secret: secret})
}

func newAgentWith(t *testing.T, cfg ferry.Config) *ferry.Agent {
	t.Helper()
	agent, err := ferry.New(cfg)
	testkit.Must(t, err)
	t.Cleanup(func() { agent.Close() })
	return agent
}

func open(t *testing.T, client *clientv3.Client, opts *etcd.Options) *etcd.Directory {
	t.Helper()
	d, err := etcd.New(client, opts)
	testkit.Must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func (s *server) directory(lease time.Duration) *etcd.Directory {
	return open(s.t, s.client(), &etcd.Options{Lease: lease})
}

func publish(t *testing.T, d *etcd.Directory, agent *ferry.Agent) *etcd.Publication {
	t.Helper()
	p, err := d.Publish(patient(t), agent)
	testkit.Must(t, err)
	return p
}

func wantListed(t *testing.T, d *etcd.Directory, want ...string) {
	t.Helper()
	entries, err := d.List(patient(t))
	testkit.Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	if !slices.Equal(names, want) {
		t.Fatalf("listed %q, want %q", names, want)
	}
}

// A watcher has a watch's events, as "+name" and "-name".
type watcher struct {
	t      *testing.T
	events chan string
}

func watch(t *testing.T, d *etcd.Directory) watcher {
	w := watcher{t, make(chan string, 100)}
	ctx := patient(t)
	go func() {
		defer close(w.events)
		for event, err := range d.Watch(ctx) {
			switch {
			case err != nil:
				w.events <- err.Error()
			case event.Joined:
				w.events <- "+" + event.Name
			default:
				w.events <- "-" + event.Name
			}
		}
	}()
	return w
}

func (w watcher) want(events ...string) {
	w.t.Helper()
	for _, want := range events {
		if got := <-w.events; got != want {
			w.t.Fatalf("the watch gave %q, want %q", got, want)
		}
	}
}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	if err := publishUntilOrphaned(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "publisher:", err)
		os.Exit(1)
	}
}

func publishUntilOrphaned(endpoint, name, leaseText string) error {
	lease, err := time.ParseDuration(leaseText)
	if err != nil {
		return err
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	d, err := etcd.New(client, &etcd.Options{Lease: lease})
	if err != nil {
		return err
	}
	agent, err := ferry.New(ferry.Config{Name: name, Secret: secret})
	if err != nil {
		return err
	}
	p, err := d.Publish(context.Background(), agent)
	if err != nil {
		return err
	}
	fmt.Println("published")
	go func() {
		<-p.Done()
		fmt.Println(p.Err())
	}()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// A publisher is another process, with a published agent.
type publisher struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func (s *server) startPublisher(name string, lease time.Duration) publisher {
	t := s.t
	t.Helper()
	cmd := exec.CommandContext(patient(t), os.Args[0], s.endpoint(), name, lease.String())
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	_, err := cmd.StdinPipe()
	testkit.Must(t, err)
	out, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	p := publisher{cmd, bufio.NewScanner(out)}
	t.Cleanup(p.kill)
	if p.lines.Scan(); p.lines.Text() != "published" {
		t.Fatalf("the publisher said %q", p.lines.Text())
	}
	return p
}

func (p publisher) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}
