package opsbench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/testkit"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

// newAgent allows TCP alone. The race detector sees the order that a socket gives, but not that of
// memory which two agents map. The tool's tests cover the other routes.
func newAgent(t *testing.T) *ferry.Agent {
	agent, err := ferry.New(ferry.Config{Transports: []string{"tcp"}})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, agent.Close()) })
	return agent
}

func startServer(t *testing.T) (ticket string) {
	agent, ready, ended := newAgent(t), make(chan struct{}), make(chan error, 1)
	go func() { ended <- Serve(t.Context(), agent, func() error { close(ready); return nil }) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() { testkit.Must(t, <-ended) })
	return agent.Ticket()
}

func connect(t *testing.T, ticket string) *Client {
	client, err := Connect(t.Context(), newAgent(t), ticket)
	testkit.Must(t, err)
	return client
}

// brief has a window of 1, since a wider one writes to one buffer from several goroutines.
func brief(test Test, size benchkit.Size) Case {
	if test == Atomic {
		size = WordSize
	}
	return Case{Test: test, Size: size, Memory: Heap, Window: 1, Time: 2 * time.Millisecond}
}

func TestEveryTestGivesConsistentFigures(t *testing.T) {
	client := connect(t, startServer(t))
	for _, test := range Tests {
		for _, size := range []benchkit.Size{WordSize, 13, largestCopied + 1} {
			r, err := client.Measure(t.Context(), brief(test, size))
			testkit.Must(t, err)
			if l := r.Latency; l.Route != "tcp" || l.Operations == 0 || l.Mean <= 0 || l.P99 < l.Median {
				t.Errorf("%s of %v: %+v", test, size, l)
			}
			if p := r.Throughput; p.Route != "tcp" || p.Operations == 0 || p.GBPerS <= 0 {
				t.Errorf("%s of %v: %+v", test, size, p)
			}
		}
	}
}

func TestRoundTripsBesideATransfer(t *testing.T) {
	client := connect(t, startServer(t))
	for _, test := range []Test{Write, Read} {
		r, err := client.Busy(t.Context(), brief(test, 1<<20), 1)
		if err != nil || r.Route != "tcp" || r.RoundTrips == 0 || r.Worst < r.P99 || r.P99 < r.Median {
			t.Errorf("%s: %+v, %v", test, r, err)
		}
	}
}

// spoiled runs one batch of three operations, after a fault of the caller's.
func spoiled(t *testing.T, c Case, m mode, fault func(*trial, *batch)) error {
	return connect(t, startServer(t)).with(t.Context(), c, m, func(tr *trial) error {
		if !c.Test.twoSided() {
			testkit.Must(t, tr.prepareTransfers(1))
		}
		return tr.runBatch(t.Context(), 3, func(ctx context.Context, b batch) error {
			fault(tr, &b)
			return tr.loop()(ctx, b)
		})
	})
}

func TestAWrongLastByteIsFound(t *testing.T) {
	for _, m := range []mode{latency, throughput} {
		for _, test := range []Test{Tag, Active, Write} {
			err := spoiled(t, brief(test, 21), m, func(tr *trial, _ *batch) { tr.out[20] ^= 1 })
			wantError(t, err, "the far side: wrong bytes at offset 16")
		}
	}
}

func TestALostOperationIsFound(t *testing.T) {
	skipFirst := func(_ *trial, b *batch) { b.First++ }
	skipAll := func(_ *trial, b *batch) { b.First = b.Last + 1 }
	for _, m := range []mode{latency, throughput} {
		for _, size := range []benchkit.Size{WordSize, largestCopied + 1} {
			wantError(t, spoiled(t, brief(Tag, size), m, skipFirst), "number 2 came in place of 1")
			wantError(t, spoiled(t, brief(Active, size), m, skipFirst), "number 2 came in place of 1")
		}
		wantError(t, spoiled(t, brief(Write, WordSize), m, skipAll), "number 0 came in place of 3")
		wantError(t, spoiled(t, brief(Read, WordSize), m, skipAll), "number 0 came in place of 3")
		wantError(t, spoiled(t, brief(Atomic, WordSize), m, skipFirst), "the counter was 0 after 1")
		wantError(t, spoiled(t, brief(Atomic, WordSize), m, skipAll), "the counter is 0 after 3")
	}
}

func TestServerTakesOneClientAtATime(t *testing.T) {
	ticket := startServer(t)
	_, err := connect(t, ticket).Latency(t.Context(), brief(Tag, WordSize))
	testkit.Must(t, err)
	_, err = connect(t, ticket).Latency(t.Context(), brief(Tag, WordSize))
	wantError(t, err, "busy with another benchmark")
}

func TestSlideKeepsTheWindowFull(t *testing.T) {
	for size, want := range map[int]string{
		1: "+0:5 -0:5 +0:6 -0:6 +0:7 -0:7 ", 2: "+0:5 +1:6 -0:5 +0:7 -1:6 -0:7 ", 4: "+0:5 +1:6 +2:7 -0:5 -1:6 -2:7 ",
	} {
		var got strings.Builder
		log := func(sign string) func(int, uint64) error {
			return func(slot int, n uint64) error {
				_, err := fmt.Fprintf(&got, "%s%d:%d ", sign, slot, n)
				return err
			}
		}
		if err := slide(batch{First: 5, Last: 7}, size, log("+"), log("-")); err != nil || got.String() != want {
			t.Errorf("a window of %d: got %q, %v; want %q", size, &got, err, want)
		}
	}
}

func TestPercentilesAreWithinAThousandth(t *testing.T) {
	for _, unit := range []time.Duration{1, 21, time.Millisecond, time.Hour} {
		var h histogram
		for d := 200 * unit; d > 0; d -= unit {
			h.add(d)
		}
		for percent, want := range map[float64]time.Duration{50: 100 * unit, 99: 198 * unit, 100: 200 * unit} {
			if got := h.percentile(percent); got > want || got < want-want/1000 {
				t.Errorf("percentile %v is %v, want %v", percent, got, want)
			}
		}
	}
}
