package main

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/bench/internal/contest"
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

func TestRatiosAreToTheDefaultAndTheBestSetting(t *testing.T) {
	var table report.Table
	with := func(name string, speeds ...float64) *contest.Contender {
		return &contest.Contender{Name: name, Speeds: speeds}
	}
	table.Add(comparisonNamed(t, "tcp-atomic").row(&field{
		ferry: with("", 2e5, 1e5, 2.5e5), routes: []string{"tcp", "tcp"},
		ucx: []*contest.Contender{with("the defaults", 1e5, 1e5, 9e5), with("tuned", 2.5e5, 2.5e5, 1)},
	}))
	table.Add(comparisonNamed(t, "tcp-rate").row(&field{
		ferry: with("", 6e6), routes: []string{"tcp"}, ucx: []*contest.Contender{with("the defaults", 1e6), with("tuned", 5e5)},
	}))
	for _, want := range []string{
		"| tcp-atomic | µs | tcp | 5 | 4 to 10 | ≤ 1.1 | 10 | 1 | yes | 4 | 1.25 | **no** | tuned |\n",
		"| tcp-rate | M/s | tcp | 6 | 6 to 6 | ≥ 5 | 1 | 6 | yes | 1 | 6 | yes | the defaults |\n",
	} {
		if got := table.Markdown(); !strings.Contains(got, want) {
			t.Errorf("no row %q in\n%s", want, got)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-cases gpu": "not one of shm-rate", "-repeats 0": "at least 1", "-time 0s": "a time of 0s",
		"shm-rate": "unexpected argument", "-perftest ./absent": "-skip-ucx",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestFerrysSideBetweenProcesses(t *testing.T) {
	var out strings.Builder
	args := strings.Fields("-skip-ucx -cases tcp-rate,TCP-atomic,tcp-allocations -repeats 2 -time 5ms -json")
	testkit.Must(t, run(t.Context(), args, &out))
	var tables []struct {
		Rows []struct {
			Route           string
			Ferry, Messages float64
			UCX             *float64
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(out.String()), &tables))
	if len(tables) != 2 || len(tables[0].Rows) != 2 || len(tables[1].Rows) != 2 {
		t.Fatalf("want tables of two rows each, got\n%s", &out)
	}
	for _, row := range slices.Concat(tables[0].Rows, tables[1].Rows) {
		if row.Route != "tcp" || row.Ferry+row.Messages <= 0 || row.UCX != nil {
			t.Errorf("got %+v", row)
		}
	}
}
