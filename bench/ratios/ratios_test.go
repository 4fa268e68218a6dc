package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

func TestMain(m *testing.M) {
	if !report.IsChild(os.Args[1:]) {
		m.Run()
	} else if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func TestRatioIsToTheBestLimitsMedian(t *testing.T) {
	b, err := parseFlags([]string{"-cases", "Register, heap", "-ops", "WRITE"})
	if err != nil {
		t.Fatal(err)
	}
	results := func(block benchkit.Size) *blockResults {
		round := sample{kvbench.Timing{Elapsed: limits.Moved / 8, Route: "shm/ring"}, benchkit.Usage{CPU: limits.Moved / 4}}
		return &blockResults{
			block:  block,
			limits: limits.Runs{{"cma_x2_gbs": 50, "ring_gbs": 9}, {"cma_x2_gbs": 4, "ring_gbs": 10}, {"cma_x2_gbs": 5, "ring_gbs": 11}},
			warm:   map[caseOp][][]sample{{"register", ferry.Write}: {{round}}, {"heap", ferry.Write}: {{round}}},
		}
	}
	got := b.bandwidthTable([]*blockResults{results(4096), results(256)}).Markdown()
	for _, want := range []string{
		"| register | 4 KiB | write | shm/ring | 8 | 8 to 8 | ring | 10 | 0.8 | ≥ 0.85 | **no** | 0.25 |\n",
		"| register | 256 B | write | shm/ring | 8 | 8 to 8 | ring | 10 | 0.8 | ≥ 0.7 | yes | 0.25 |\n",
		"| heap | 4 KiB | write | shm/ring | 8 | 8 to 8 | ring | 10 | 0.8 | - | - | 0.25 |\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no row %q in\n%s", want, got)
		}
	}
}

func TestDroppedTicksCountAsLate(t *testing.T) {
	const tenth = tickPeriod / 10
	var late lateness
	for _, now := range []time.Duration{11 * tenth, 45 * tenth, 46 * tenth} {
		late.ranAt(now)
	}
	if want := (lateness{tenth, 25 * tenth, 15 * tenth, 5 * tenth}); !slices.Equal(late, want) {
		t.Errorf("got %v, want %v", late, want)
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-blocks 3k": "power of two", "-blocks big": "not a size", "-cases gpu": "not one of alloc",
		"-rounds 0": "at least 1", "bandwidth": "unexpected argument",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestRepostSectionBetweenProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the shm routes need Linux")
	}
	var out strings.Builder
	profile := filepath.Join(t.TempDir(), "far")
	args := []string{"-sections", "repost", "-ops", "write", "-rounds", "1", "-json", "-far-cpuprofile", profile}
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatal(err)
	}
	var tables []struct{ Rows []struct{ Route string } }
	if err := json.Unmarshal([]byte(out.String()), &tables); err != nil || len(tables) != 1 || len(tables[0].Rows) != 3 {
		t.Fatalf("want one table of three rows, got %v in\n%s", err, &out)
	}
	for i, want := range []string{"shm/map", "shm/cma", "shm/ring"} {
		if got := tables[0].Rows[i].Route; got != want {
			t.Errorf("row %d took %s, want %s", i, got, want)
		}
	}
	if info, err := os.Stat(profile + ".3"); err != nil || info.Size() == 0 {
		t.Errorf("the third process left no profile: %v", err)
	}
}
