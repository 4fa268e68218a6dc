//go:build linux

package chaos

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/netlab"
)

var (
	seed       = flag.Uint64("chaos.seed", 1, "chooses the errands and the faults")
	leastTime  = flag.Duration("chaos.time", 0, "go on for at least this long")
	leastFault = flag.Int64("chaos.faults", 0, "go on until all worlds together have had this many faults of processes and networks")
	cores      = flag.Float64("chaos.cores", 1, "how many cores all worlds together use on average, with -chaos.time")
)

const tallyVariable = "FERRY_CHAOS_TALLY"

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		serve()
		return
	}
	os.Exit(m.Run())
}

// worldsAtOnce is all of them in the long form, where they rest between storms. Those of the short form don't, and
// all at once would keep a handshake from the cores for longer than the second that ferry gives it.
func worldsAtOnce() int {
	if *leastTime > 0 {
		return len(setups)
	}
	return runtime.GOMAXPROCS(0) + 1
}

// TestChaos runs worlds side by side, since they spend much of their time waiting for timeouts.
func TestChaos(t *testing.T) {
	var total tally
	var worlds sync.WaitGroup
	places := make(chan struct{}, worldsAtOnce())
	for _, s := range setups {
		places <- struct{}{}
		worlds.Go(func() {
			defer func() { <-places }()
			t.Run(s.name, func(t *testing.T) {
				switch {
				case len(rdmaDevices) > 0:
					total.merge(conduct(t, s, nil))
				case netlab.Inside():
					conductInLab(t, s)
				default:
					total.merge(runInLab(t, s))
				}
			})
		})
	}
	if worlds.Wait(); !netlab.Inside() && !t.Failed() {
		t.Logf("seed %d, in all:%v", *seed, &total)
	}
}

func runInLab(t *testing.T, s setup) *tally {
	args := []string{"-test.timeout=0", "-test.run=^TestChaos$/^" + s.name + "$"}
	for _, name := range []string{"chaos.seed", "chaos.time", "chaos.faults", "chaos.cores"} {
		args = append(args, fmt.Sprintf("-%s=%v", name, flag.Lookup(name).Value))
	}
	cmd, file := netlab.Again(args...), filepath.Join(t.TempDir(), "tally")
	cmd.Env = append(cmd.Env, tallyVariable+"="+file)
	output, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		testkit.Lacks(t, "user namespaces")
	}
	if err != nil {
		t.Errorf("%v: %s", err, output)
	}
	var own tally
	text, err := os.ReadFile(file)
	testkit.Must(t, errors.Join(err, json.Unmarshal(text, &own.Counts)))
	if *leastTime > 0 {
		t.Log(&own)
	}
	return &own
}

func conductInLab(t *testing.T, s setup) {
	lab, err := netlab.New(s.cables)
	testkit.Must(t, err)
	var own tally
	own.merge(conduct(t, s, lab))
	text, err := json.Marshal(own.Counts)
	testkit.Must(t, errors.Join(err, os.WriteFile(os.Getenv(tallyVariable), text, 0o600)))
}

// conduct returns at the first failure. The workers end with this process.
func conduct(t *testing.T, s setup, lab *netlab.Lab) *tally {
	g := goal{time: *leastTime, faults: (*leastFault + int64(len(setups)) - 1) / int64(len(setups))}
	if g.time > 0 {
		g.cores = *cores / float64(len(setups))
	}
	w, ended := newWorld(s, lab), make(chan struct{})
	go func() {
		defer close(ended)
		w.run(*seed<<32|uint64(crc32.ChecksumIEEE([]byte(s.name))), g)
	}()
	select {
	case <-ended:
	case <-w.journal.failed:
	}
	select {
	case <-w.journal.failed:
		time.Sleep(time.Second) // for the rest of the workers' words
		t.Errorf("%vfailed with -run TestChaos/%s -chaos.seed %d", &w.journal, s.name, *seed)
	default:
	}
	return &w.tally
}
