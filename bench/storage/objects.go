package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/storagebench"
	"github.com/ferry/ferry/internal/testkit/seaweed"
)

var manyTransfers = []string{"--transfers 4", "--transfers 16", "--transfers 64"}

var objectCases = []benchCase{
	{name: "large-object", Workload: storagebench.Workload{Count: 1, Size: gib, Block: mib}, rclone: map[ferry.Op][]string{
		ferry.Write: {
			"--s3-upload-cutoff 5G --multi-thread-streams 0",
			"--s3-chunk-size 8M --s3-upload-concurrency 8 --multi-thread-streams 8",
			"--s3-chunk-size 64M --s3-upload-concurrency 4 --multi-thread-streams 4",
		},
		ferry.Read: {
			"--multi-thread-streams 0",
			"--multi-thread-chunk-size 8M --multi-thread-streams 8",
			"--multi-thread-chunk-size 64M --multi-thread-streams 4",
		},
	}},
	{name: "small-objects", Workload: storagebench.Workload{Count: 1000, Size: 256 * kib, Block: 256 * kib}, rclone: map[ferry.Op][]string{
		ferry.Write: manyTransfers, ferry.Read: manyTransfers,
	}},
}

func (b *bench) objects(ctx context.Context, agent *ferry.Agent) (report.Table, error) {
	table := report.Table{
		Title: "Objects beside rclone",
		Note: fmt.Sprintf("GB/s, as medians of %d turns against one SeaweedFS on loopback. Both copy to or from files in RAM; "+
			"the last two figures are ferry's to or from memory. Ratios are to rclone's best setting; ferry has its defaults.", b.repeats),
		Columns: append([]string{"Case", "Op", "Objects"}, matchColumns("rclone", "memory")...),
	}
	for _, c := range b.cases {
		if c.rclone == nil {
			continue
		}
		if c.Count == 1 {
			c.Size /= benchkit.Size(b.shrink)
		} else {
			c.Count /= b.shrink
		}
		err := b.withServer(ctx, agent, c.Workload, func(s site) error {
			for _, op := range b.ops {
				cells, err := b.againstRclone(ctx, c, s, op)
				if err != nil {
					return err
				}
				table.Add(c, op, fmt.Sprintf("%d × %v", c.Count, c.Size), cells)
			}
			return nil
		})
		if err != nil {
			return table, err
		}
	}
	return table, nil
}

// A site is a server with a set of objects, and files of the same shape in RAM.
type site struct {
	server         *seaweed.Server
	objects, files *storagebench.Set
}

func (b *bench) withServer(ctx context.Context, agent *ferry.Agent, w storagebench.Workload, use func(site) error) (err error) {
	dir, err := os.MkdirTemp(b.dir, "ferry-bench-")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	var s site
	if s.server, err = seaweed.Launch(dir); err != nil {
		return err
	}
	defer s.server.Stop()
	// The bucket is opened as the tool opens it, and rclone inherits the same variables.
	for _, variable := range s.server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return storagebench.With(ctx, agent, "s3://"+seaweed.Bucket, w, func(objects *storagebench.Set) error {
		return storagebench.With(ctx, agent, b.tmpfs, w, func(files *storagebench.Set) error {
			s.objects, s.files = objects, files
			return use(s)
		})
	})
}

func (b *bench) againstRclone(ctx context.Context, c benchCase, s site, op ferry.Op) ([]any, error) {
	from, to := s.files, s.objects
	fromPath, toPath := from.Path(), rcloneRemote+strings.TrimPrefix(to.Path(), "s3://")
	// prepare makes sure that only a whole copy can pass the check.
	prepare := s.files.Rewrite
	if op == ferry.Read {
		from, to, fromPath, toPath, prepare = to, from, toPath, fromPath, s.files.Empty
	}
	copier := func(name string, copyAll func(context.Context) (time.Duration, error)) *contest.Contender {
		return &contest.Contender{Name: name, Turn: func(ctx context.Context) (float64, error) {
			if err := prepare(ctx); err != nil {
				return 0, err
			}
			elapsed, err := copyAll(ctx)
			if err != nil {
				return 0, err
			}
			return storagebench.GBPerS(from.Bytes(), elapsed), to.CheckCopyOf(ctx, from)
		}}
	}
	m := match{name: fmt.Sprint(c, " ", op)}
	m.asides = []*contest.Contender{{Name: "ferry, memory", Turn: func(ctx context.Context) (float64, error) {
		elapsed, err := s.objects.Time(ctx, storagebench.Round{Op: op, Passes: 1})
		return storagebench.GBPerS(from.Bytes(), elapsed), err
	}}}
	m.judged = copier("ferry", func(ctx context.Context) (time.Duration, error) { return from.TimeCopyTo(ctx, to) })
	for _, setting := range c.rclone[op] {
		daemon := &rclone{endpoint: s.server.Endpoint(), setting: setting}
		defer daemon.stop()
		m.rivals = append(m.rivals, copier(setting, func(ctx context.Context) (time.Duration, error) {
			return daemon.timeCopy(ctx, fromPath, toPath)
		}))
	}
	return b.hold(ctx, m)
}
