//go:build linux

package conformance

import (
	"log"
	"log/slog"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

const loggedSecret = "correct horse"

// eventfulLife has an agent meet one of everything that is logged. It calls seen after each.
func eventfulLife(t *testing.T, logger *slog.Logger, seen func(words ...string)) {
	cfg := ferry.Config{Secret: loggedSecret, Transports: []string{"tcp"}}
	named := func(name string) ferry.Config { c := cfg; c.Name = name; return c }
	subject := named("subject")
	subject.Logger = logger
	r := &rig{T: t, route: tcpRoute, near: here(t, subject)}

	r = r.with(spawn(t).start(named("victim")))
	seen("INFO", "peer connected", "agent=subject", "peer=victim", "address=127.0.0.1:")
	local, remote := r.local(8), r.remote(8)
	job := between(ferry.Read, local, remote)
	remote.discard()
	_ = r.fail(job, ferry.ErrStale)
	seen("WARN", "transfer failed", "peer=victim", "op=read", "stale")
	r.far.kill()
	seen("WARN", "peer lost", "peer=victim")

	guest := here(t, named("guest")).dial(r.near.Ticket)
	seen("INFO", "peer connected", "peer=guest")
	must(t, guest.Close())
	seen("INFO", "peer left", "peer=guest")

	cfg.Secret = "wrong"
	connect.fails(here(t, cfg), r.near.Ticket, ferry.ErrAuth)
	seen("WARN", "connection refused", "from=127.0.0.1:")
}

func TestTheLogTellsOfPeersAndFailures(t *testing.T) {
	lines := make(logLines, 100)
	eventfulLife(t, slog.New(slog.NewTextHandler(lines, nil)), func(words ...string) {
		t.Helper()
		line := await(&rig{T: t}, lines)
		for _, word := range words {
			if !strings.Contains(line, word) || strings.Contains(line, loggedSecret) {
				t.Fatalf("the log says %q, want %q and no secret", line, words)
			}
		}
	})
}

func TestWithoutALoggerNothingIsLogged(t *testing.T) {
	lines := make(logLines, 100)
	defer log.SetOutput(log.Writer())
	log.SetOutput(lines) // where slog writes by default
	t.Run("life", func(t *testing.T) { eventfulLife(t, nil, func(...string) {}) })
	if len(lines) > 0 {
		t.Errorf("the default logger got %q", <-lines)
	}
}
