package metrics_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/metrics"
)

func newAgent(t *testing.T) *ferry.Agent {
	agent, err := ferry.New(ferry.Config{Transports: []string{"tcp"}})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, agent.Close()) })
	return agent
}

// visit has the agent write 1,000 bytes to a new peer, and fail to look up a name there.
func visit(t *testing.T, agent *ferry.Agent) {
	other := newAgent(t)
	local, err := agent.Register(make([]byte, 1000), nil)
	testkit.Must(t, err)
	remote, err := other.Register(make([]byte, 1000), nil)
	testkit.Must(t, err)
	peer, err := agent.Connect(t.Context(), other.Ticket())
	testkit.Must(t, err)
	testkit.Must(t, peer.Write(t.Context(), local.Key().Span(), remote.Key().Span()))
	_, err = peer.Lookup(t.Context(), other.Name())
	testkit.Want(t, err, ferry.ErrNotFound)
}

func TestMorePeersMakeNoMoreSeries(t *testing.T) {
	agent := newAgent(t)
	collector := metrics.NewCollector(agent)
	visit(t, agent)
	series := testutil.CollectAndCount(collector)
	for range 9 {
		visit(t, agent)
	}
	if now := testutil.CollectAndCount(collector); now != series {
		t.Errorf("%d series with one peer, and %d with ten", series, now)
	}
	testkit.Must(t, testutil.CollectAndCompare(collector, strings.NewReader(`
# HELP ferry_bytes_total Bytes of the operations that have succeeded.
# TYPE ferry_bytes_total counter
ferry_bytes_total{direction="out",medium="memory",op="write",route="tcp"} 10000
# HELP ferry_operations_total Operations that have succeeded.
# TYPE ferry_operations_total counter
ferry_operations_total{direction="out",medium="memory",op="write",route="tcp"} 10
# HELP ferry_errors_total Operations that have failed.
# TYPE ferry_errors_total counter
ferry_errors_total{kind="not_found",op="lookup",route=""} 10
# HELP ferry_peers Live sessions.
# TYPE ferry_peers gauge
ferry_peers 10
# HELP ferry_regions Open regions.
# TYPE ferry_regions gauge
ferry_regions 10
`), "ferry_bytes_total", "ferry_operations_total", "ferry_errors_total", "ferry_peers", "ferry_regions"))
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestARunLiesInTheBucketsFromItsDurationUp(t *testing.T) {
	agent, registry := newAgent(t), prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(agent))
	visit(t, agent)
	families, err := registry.Gather()
	testkit.Must(t, err)
	var names []string
	for _, family := range families {
		names = append(names, family.GetName())
	}
	histogram := families[slices.Index(names, "ferry_operation_duration_seconds")].Metric[0].Histogram
	took := agent.Metrics().Traffic[0].Elapsed.Seconds()
	if histogram.GetSampleCount() != 1 || histogram.GetSampleSum() != took || len(histogram.Bucket) != 27 {
		t.Fatalf("got %v, want one run of %v s and 27 buckets", histogram, took)
	}
	for i, bucket := range histogram.Bucket {
		if end := math.Ldexp(1e-6, i); bucket.GetUpperBound() != end || (bucket.GetCumulativeCount() == 1) != (took <= end) {
			t.Errorf("bucket %d is %v, with a run of %v s", i, bucket, took)
		}
	}
}

func TestSeveralAgentsShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for i := range 2 {
		prometheus.WrapRegistererWith(prometheus.Labels{"agent": fmt.Sprint(i)}, registry).MustRegister(metrics.NewCollector(newAgent(t)))
	}
	if count, err := testutil.GatherAndCount(registry, "ferry_peers"); count != 2 || err != nil {
		t.Errorf("%d series, %v", count, err)
	}
	testkit.Want(t, registry.Register(metrics.NewCollector(nil)), ferry.ErrInvalid)
}
