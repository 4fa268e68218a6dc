package main

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/testkit"
)

func TestMain(m *testing.M) {
	if report.IsChild(os.Args[1:]) {
		main()
	} else {
		m.Run()
	}
}

func comparisonNamed(t *testing.T, name string) comparison {
	found, err := benchkit.Choose(comparisons, name)
	testkit.Must(t, err)
	return found[0]
}

func TestParsePerftest(t *testing.T) {
	const (
		warning  = "[1766689964.1] [host:7:0] perftest.c:900 UCX WARN one, two\n"
		headings = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
		figures  = "2000000,0.320,0.364,0.348,20.96,21.93,2747906,2874276\n"
	)
	if got, err := parsePerftest(warning + headings + warning + figures + warning); got != 2874276 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, output := range []string{"", headings, figures, headings + figures[:20], headings + "0,0,0,0,0,0,0,-nan\n"} {
		if got, err := parsePerftest(output); err == nil {
			t.Errorf("got %v from %q, want an error", got, output)
		}
	}
}

func TestASettingComesAfterWhatItOverrules(t *testing.T) {
	env, flags := comparisonNamed(t, "tcp-bandwidth").perftestCall("UCX_TLS=posix -O 4", 400*time.Millisecond)
	want := "UCX_NET_DEVICES=lo UCX_TLS=tcp UCX_TLS=posix -t tag_bw -s 1048576 -O 32 -n 1000 -w 200 -f -v -O 4"
	if got := strings.Join(slices.Concat(env, flags), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRatiosAreToTheDefaultAndTheBestMedian(t *testing.T) {
	var table report.Table
	table.Add(comparisonNamed(t, "tcp-latency").row(turns{
		ferry: []float64{2e5, 1e5, 2.5e5}, routes: []string{"tcp", "tcp"},
		ucx: map[setting][]float64{defaults: {1e5, 1e5, 9e5}, oldProtocols: {2.5e5, 2.5e5, 1}},
	}))
	table.Add(comparisonNamed(t, "tcp-rate").row(turns{
		ferry: []float64{6e6}, routes: []string{"tcp"}, ucx: map[setting][]float64{defaults: {1e6}, nagle: {5e5}},
	}))
	for _, want := range []string{
		"| tcp-latency | µs | tcp | 5 | 4 to 10 | ≤ 1.1 | 10 | 0.5 | yes | 4 | 1.25 | **no** | `UCX_PROTO_ENABLE=n` |\n",
		"| tcp-rate | M/s | tcp | 6 | 6 to 6 | ≥ 5 | 1 | 6 | yes | 1 | 6 | yes | the defaults |\n",
	} {
		if got := table.Markdown(); !strings.Contains(got, want) {
			t.Errorf("no row %q in\n%s", want, got)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-cases gpu": "not one of shm-latency", "-repeats 0": "at least 1", "-time 0s": "a time of 0s",
		"shm-rate": "unexpected argument", "-perftest ./absent": "-skip-ucx",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestFerrysSideBetweenProcesses(t *testing.T) {
	var out strings.Builder
	args := strings.Fields("-skip-ucx -cases tcp-latency,tcp-rate,TCP-atomic,tcp-allocations -repeats 2 -time 5ms -json")
	testkit.Must(t, run(t.Context(), args, &out))
	var tables []struct {
		Rows []struct {
			Route           string
			Ferry, Messages float64
			UCX             *float64
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(out.String()), &tables))
	if len(tables) != 2 || len(tables[0].Rows) != 3 || len(tables[1].Rows) != 2 {
		t.Fatalf("want tables of three and two rows, got\n%s", &out)
	}
	for _, row := range slices.Concat(tables[0].Rows, tables[1].Rows) {
		if row.Route != "tcp" || row.Ferry+row.Messages <= 0 || row.UCX != nil {
			t.Errorf("got %+v", row)
		}
	}
}
