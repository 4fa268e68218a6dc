//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
)

// serveWithMetrics returns the exporter's address, once a pull has taken 8,388,608 bytes and another has been refused.
func serveWithMetrics(t *testing.T) string {
	server := command(t, "serve", tree(t, files{"large": noise(2 * part)}), "--metrics", " 127.0.0.1:0 ").with("FERRY_SECRET=right")
	server.Stderr = nil
	said, err := server.StderrPipe()
	testkit.Must(t, err)
	ticket := server.ticket()
	pull(t, ticket, t.TempDir()).with("FERRY_SECRET=right", "FERRY_TRANSPORTS=tcp").succeeds()
	pull(t, ticket, t.TempDir()).with("FERRY_SECRET=wrong", "FERRY_TRANSPORTS=tcp").fails("secret")
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "metrics at http://"); ok {
			return strings.TrimSuffix(address, "/metrics")
		}
	}
	t.Fatal("the server named no address for its metrics")
	return ""
}

func fetch(t *testing.T, url string) []byte {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}).Get(url)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return body
}

func TestPromtoolFindsNoFault(t *testing.T) {
	daemon.Need(t, "promtool")
	page := fetch(t, "http://"+serveWithMetrics(t)+"/metrics")
	mentions(t, string(page), "ferry_bytes_total{", "ferry_operation_duration_seconds_bucket{", "ferry_errors_total{", "ferry_queue_depth{")
	check := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	check.Stdin = bytes.NewReader(page)
	if said, err := check.CombinedOutput(); err != nil || len(said) > 0 {
		t.Errorf("promtool: %v\n%s", err, said)
	}
}

func TestPrometheusScrapesAServer(t *testing.T) {
	daemon.Need(t, "prometheus")
	dir := tree(t, files{"prometheus.yml": fmt.Sprintf(
		"scrape_configs: [{job_name: ferry, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", serveWithMetrics(t))})
	var address string
	prometheus, err := daemon.OnFreePorts(1, func(ports []int) (*daemon.Process, error) {
		address = fmt.Sprint("127.0.0.1:", ports[0])
		return daemon.Start(dir, daemon.Answers("http://"+address+"/-/ready", http.StatusOK), "prometheus",
			"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	})
	testkit.Must(t, err)
	defer prometheus.Kill()
	query := fmt.Sprintf(`sum(ferry_bytes_total{route="tcp", direction="out"}) >= %d < %d and on() ferry_peers == 0`, 2*part, 3*part)
	eventually(t, query, func() bool {
		time.Sleep(200 * time.Millisecond)
		var answer struct{ Data struct{ Result []any } }
		testkit.Must(t, json.Unmarshal(fetch(t, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query)), &answer))
		return len(answer.Data.Result) > 0
	})
}

func TestATakenMetricsAddressIsAnError(t *testing.T) {
	command(t, "serve", t.TempDir()).with("FERRY_METRICS="+serveWithMetrics(t)).fails("--metrics", "address already in use")
}

func TestAServerWarnsOfAFailedPullAndOfNoOther(t *testing.T) {
	dir := tree(t, files{"served/large": noise(part)})
	server := command(t, "serve", dir+"/served", "--log", "warn")
	ticket := server.ticket()
	for _, transports := range []string{"shm", "tcp"} {
		pull(t, ticket, t.TempDir()).with("FERRY_TRANSPORTS=" + transports).succeeds()
	}
	testkit.Must(t, os.Rename(dir+"/served", dir+"/gone"))
	pull(t, ticket, t.TempDir()).fails("can't list")
	testkit.Must(t, server.Process.Signal(os.Interrupt))
	server.succeeds()
	mentions(t, server.stderr.String(), `msg="pull failed"`, "can't list")
	if said := server.stderr.String(); strings.Count(said, "level=WARN") != 1 {
		t.Errorf("the server said %s", said)
	}
}

func TestTheToolLogsOnlyWhenAsked(t *testing.T) {
	server := command(t, "serve", t.TempDir(), "--log", " INFO ").with("FERRY_SECRET=hush-hush")
	quiet := pull(t, server.ticket(), t.TempDir()).with("FERRY_SECRET=hush-hush")
	quiet.succeeds()
	testkit.Must(t, server.Process.Signal(os.Interrupt))
	server.succeeds()
	mentions(t, server.stderr.String(), `level=INFO msg="peer connected"`)
	if quiet.stderr.Len() > 0 || strings.Contains(server.stderr.String(), "hush-hush") {
		t.Errorf("the pull said %q, and the server %q", &quiet.stderr, &server.stderr)
	}
	command(t, "serve", t.TempDir()).with("FERRY_LOG=loud").fails("--log", `"loud" is not a level`)
}
