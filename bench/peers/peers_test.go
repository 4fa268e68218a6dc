package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/testkit"
)

func parsed(t *testing.T, args string) *bench {
	b, err := parseFlags(append(strings.Fields(args), "-cache", t.TempDir()))
	testkit.Must(t, err)
	return b
}

func withSpeeds(speeds ...float64) *contest.Contender {
	return &contest.Contender{Name: "its setting", Speeds: speeds}
}

// written returns the files that a run with these findings leaves.
func written(t *testing.T, found findings) map[string]string {
	o := output{folder: t.TempDir(), screen: io.Discard}
	testkit.Must(t, o.add(found, []entry{{withSpeeds(1, 2), work{"a work", "GB/s"}, "a program"}}))
	names, err := os.ReadDir(o.folder)
	testkit.Must(t, err)
	files := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(o.folder, name.Name()))
		testkit.Must(t, err)
		files[name.Name()] = string(text)
	}
	return files
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-blocks 3k": "power of two", "-sections gpu": "not one of transfers", "-transports rdma": "not one of shm",
		"-rounds 0": "at least 1", "-time 0s": "a time of 0s", "-model absent": "-model needs a folder", "pull": "unexpected argument",
	} {
		if _, err := parseFlags(append([]string{"-cache", t.TempDir()}, strings.Fields(args)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestSizesAscendForThePlots(t *testing.T) {
	if got := parsed(t, "-blocks 4k,256,4096").blocks; !slices.Equal(got, []benchkit.Size{256, 4096}) {
		t.Errorf("got %v", got)
	}
}

func TestFiguresAreFoundAmongALibrarysLogs(t *testing.T) {
	const logs = "I0101 Transfer Engine started\n{\"level\": \"info\"}\n"
	if got, err := parsePulled(logs + `{"gbs": 1.5, "blocked_ms": 2}` + "\n" + logs); err != nil || got != (pulled{1.5, 2}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := parsePulled(logs); err == nil {
		t.Errorf("got %v from logs alone", got)
	}
}

func TestTheGoalIsAMultipleOfTheFastestPeerOrTheLimit(t *testing.T) {
	r := &transferResult{
		block: 32 << 10, ferry: map[string]*ferrySide{}, mooncake: finalists{withSpeeds(1)},
		nixl:   map[place]finalists{oneHost: {withSpeeds(1.5), withSpeeds(2)}, overTCP: {withSpeeds(0.5)}},
		limits: limits.Runs{{"mapped_stream_x2_gbs": 20, "cma_x2_gbs": 4, "ring_gbs": 10, "tcp_x2_gbs": 2.5}},
	}
	for _, c := range transferCases {
		r.ferry[c.name] = &ferrySide{Contender: withSpeeds(3)}
	}
	files := written(t, parsed(t, "").transferFindings([]*transferResult{r}))
	wantIn(t, files["peers.md"],
		"| One host, `Alloc` memory | 32 KiB | 3 | NIXL | 2 | 1.5 | ≥ 5 | **no** | the multiple | **no** |\n",
		"| TCP | 32 KiB | 3 | Mooncake | 1 | 3 | ≥ 4 | **no** | the limit | yes |\n",
		"| ring | 10 | 10 to 10 | 0.3 | ≥ 1 | **no** |\n")
	wantIn(t, files["bandwidth.svg"], ">32 KiB<", ">Mooncake, over TCP<")
	var all struct{ Contenders []turnsRecord }
	if err := json.Unmarshal([]byte(files["peers.json"]), &all); err != nil || len(all.Contenders) != 1 || len(all.Contenders[0].Turns) != 2 {
		t.Errorf("got %v from\n%s", err, files["peers.json"])
	}
}

func TestLatencyIsJudgedAsATime(t *testing.T) {
	r := latencyResult{size: 8, ferry: &ferrySide{Contender: withSpeeds(1e6)}, defaults: withSpeeds(5e5), best: withSpeeds(2e6), multi: withSpeeds(8e5)}
	files := written(t, parsed(t, "-transports tcp").latencyFindings(map[place][]latencyResult{overTCP: {r}}))
	wantIn(t, files["peers.md"], "| TCP | 8 B | 1 | 2 | 0.5 | 0.5 | 2 | **no** | 1.25 | 0.8 | yes |\n")
}

func TestAPullIsJudgedAgainstTheFasterRival(t *testing.T) {
	r := &pullResult{
		name: "tree", files: 1200, bytes: 2e9, rsync: withSpeeds(0.5), tar: withSpeeds(1),
		ferry: map[place]*contest.Contender{overTCP: withSpeeds(1.25)},
	}
	files := written(t, parsed(t, "-transports tcp").pullFindings([]*pullResult{r}))
	wantIn(t, files["peers.md"], "| tree | 1,200 | 2.0 GB | tcp | 1.6 | 4 | 2 | 1.25 | ≥ 1.5 | **no** |\n")
}

func TestTheCacheIsFilledOnceAndAgainAfterAFailureOrAChange(t *testing.T) {
	folder, fills := filepath.Join(t.TempDir(), "packages"), 0
	for i, step := range []struct {
		contents  string
		failure   error
		wantFills int
	}{{"a", io.EOF, 1}, {"a", nil, 2}, {"a", nil, 2}, {"b", nil, 3}} {
		err := fillOnce(folder, []string{step.contents}, func() error {
			fills++
			return errors.Join(os.Mkdir(folder, 0o755), step.failure)
		})
		if !errors.Is(err, step.failure) || fills != step.wantFills {
			t.Errorf("step %d: got %v after %d fills", i, err, fills)
		}
	}
}

func TestAStrangersFolderIsNotTakenForTheCache(t *testing.T) {
	if err := fillOnce(t.TempDir(), []string{"a"}, func() error { return nil }); err == nil {
		t.Error("it was replaced")
	}
}
