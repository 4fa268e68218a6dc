package run

import (
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/metrics"
	"github.com/ferry/ferry/rdma"
)

func TestRDMA(test *testing.T) {
	//block docs/rdma.md 1
	check(newAgent(test).Connect(ctx, agent.Ticket()))
}

func TestRails(test *testing.T) {
	far := must(ferry.New(ferry.Config{Transports: []string{"tcp"}}))
	peer := must(newAgent(test).Connect(ctx, far.Ticket()))
	//block docs/rails.md 1
	want(test, len(peer.Rails()), 1)
}

func TestSecurity(test *testing.T) {
	issued := testkit.NewAuthority(test).Config()
	secret, mine, authority := "secret", issued.Certificates[0], issued.RootCAs
	//block docs/security.md 1
	check(must(ferry.New(ferry.Config{Secret: secret, TLS: issued})).Connect(ctx, agent.Ticket()))
}

func TestMetrics(test *testing.T) {
	agent := newAgent(test)
	//block docs/metrics.md 1
	want(test, must(prometheus.DefaultGatherer.Gather())[0].GetName()[:6], "ferry_")
}
