package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/internal/storagebench"
)

// A fioSetting shares a workload's depth among jobs. Each has its own part of the file, or all of
// it if the order is random.
type fioSetting struct {
	engine string
	jobs   int
	// batched submits and reaps as many calls at once as it can.
	batched bool
	// ascending takes scattered blocks at a fixed stride, which is the order that ferry sorts them into.
	ascending bool
}

func (s fioSetting) String() string {
	text := fmt.Sprintf("%s × %d", s.engine, s.jobs)
	if s.batched {
		text += ", batched"
	}
	if s.ascending {
		text += ", ascending"
	}
	return text
}

func fioSettings(w storagebench.Workload) []fioSetting {
	perCore := 2
	for perCore*2 <= min(runtime.NumCPU(), w.Depth) {
		perCore *= 2
	}
	settings := []fioSetting{{engine: "io_uring", jobs: 1}, {engine: "io_uring", jobs: perCore}, {engine: "libaio", jobs: perCore}, {engine: "psync", jobs: w.Depth}}
	if w.Direct {
		settings = append(settings, fioSetting{engine: "libaio", jobs: 1}, fioSetting{engine: "io_uring", jobs: 1, batched: true})
	} else { // the page cache needs no depth, so a thread for each core may beat more
		settings = append(settings, fioSetting{engine: "mmap", jobs: perCore})
		if perCore < w.Depth {
			settings = append(settings, fioSetting{engine: "psync", jobs: perCore})
		}
	}
	if w.NoIOUring { // threads against threads
		settings = []fioSetting{{engine: "psync", jobs: w.Depth}}
	}
	if w.Scattered {
		for _, s := range settings {
			// Many jobs would each loop over so little of the page cache that it stayed in the CPU's.
			if s.ascending = true; w.Direct || s.jobs <= perCore {
				settings = append(settings, s)
			}
		}
	}
	return settings
}

func (s fioSetting) random(w storagebench.Workload) bool { return w.Scattered && !s.ascending }

// args are those that all jobs share.
func (s fioSetting) args(w storagebench.Workload, op ferry.Op, passes int) []string {
	order, part, direct := op.String(), int64(w.Size)/int64(s.jobs), 0
	share := fmt.Sprintf("--size=%d --io_size=%d --loops=%d", part, w.Bytes()/int64(s.jobs), passes)
	if s.ascending {
		order += fmt.Sprintf(":%d", (storagebench.Sparseness-1)*w.Block)
	} else if s.random(w) {
		order = "rand" + order
		share = fmt.Sprintf("--size=%d --norandommap --io_size=%d", w.Size, w.Bytes()/int64(s.jobs)*int64(passes))
	}
	if w.Direct {
		direct = 1
	}
	// invalidate=0 leaves the page cache as warm as ferry finds it. The rest spares fio work that ferry doesn't do.
	args := fmt.Sprintf("--output-format=json --filename=0 --allow_file_create=0 --thread "+
		"--invalidate=0 --fadvise_hint=0 --gtod_reduce=1 --scramble_buffers=0 --disk_util=0 "+
		"--ioengine=%s --iodepth=%d --direct=%d --rw=%s --bs=%d %s",
		s.engine, w.Depth/s.jobs, direct, order, w.Block, share)
	if s.engine == "io_uring" {
		args += " --fixedbufs --registerfiles"
	}
	if s.batched {
		args += fmt.Sprintf(" --iodepth_batch_submit=%d --iodepth_batch_complete_max=%[1]d", w.Depth/s.jobs)
	}
	return strings.Fields(args)
}

// engineRefused matches what fio says where it was built without an engine, or the system forbids it.
var engineRefused = regexp.MustCompile(`not loadable|doesn't support io_uring|func=io_queue_init|func=io_setup`)

// run gives each job buffers in huge pages, as ferry's memory has. A disk takes those in far fewer segments.
func (s fioSetting) run(ctx context.Context, set *storagebench.Set, op ferry.Op, passes int) (time.Duration, error) {
	var complaint bytes.Buffer
	fio := exec.CommandContext(ctx, "fio", s.args(set.Workload, op, passes)...)
	fio.Dir, fio.Stderr, fio.SysProcAttr = set.Path(), &complaint, netns.DiesWithParent()
	for job := range s.jobs {
		buffers, err := hugeFile(int(set.Block) * set.Depth / s.jobs)
		if err != nil {
			return 0, err
		}
		defer buffers.Close()
		fio.ExtraFiles = append(fio.ExtraFiles, buffers)
		fio.Args = append(fio.Args, fmt.Sprint("--name=", job), fmt.Sprint("--iomem=mmapshared:/proc/self/fd/", 3+job))
		if !s.random(set.Workload) {
			fio.Args = append(fio.Args, fmt.Sprint("--offset=", int64(job)*int64(set.Size)/int64(s.jobs)))
		}
	}
	output, err := fio.Output()
	switch {
	case err == nil:
		return parseFio(output, set.Bytes()*int64(passes))
	case ctx.Err() != nil:
		return 0, ctx.Err()
	}
	before, _, _ := bytes.Cut(output, []byte("{"))
	said := strings.Join(strings.Fields(complaint.String()+string(before)), " ")
	if engineRefused.MatchString(said) {
		err = contest.ErrUnavailable
	}
	return 0, fmt.Errorf("fio: %w: %s", err, said)
}

// parseFio returns the time from the first job's start to the last one's end. fio's own total takes
// the longest job's time, which is too short when jobs wait for a core before they start.
func parseFio(output []byte, wantBytes int64) (time.Duration, error) {
	type direction struct {
		Bytes        int64 `json:"io_bytes"`
		Milliseconds int64 `json:"runtime"`
	}
	var result struct {
		Jobs []struct {
			Start       int64 `json:"job_start"`
			Read, Write direction
		}
	}
	// Notes may come before the JSON.
	if err := json.Unmarshal(output[max(0, bytes.IndexByte(output, '{')):], &result); err != nil {
		return 0, fmt.Errorf("fio's output: %w", err)
	}
	var moved, first, last int64 = 0, math.MaxInt64, 0
	for _, job := range result.Jobs {
		moved += job.Read.Bytes + job.Write.Bytes
		first, last = min(first, job.Start), max(last, job.Start+job.Read.Milliseconds+job.Write.Milliseconds)
	}
	if moved != wantBytes {
		return 0, fmt.Errorf("fio moved %d bytes, and ferry %d", moved, wantBytes)
	}
	return time.Duration(max(1, last-first)) * time.Millisecond, nil
}
