package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
)

// A pullResult holds the contenders on one folder.
type pullResult struct {
	name         string
	files, bytes int64
	ferry        map[place]*contest.Contender
	rsync, tar   *contest.Contender
}

func (b *bench) preparePull(ctx context.Context) error {
	log.Print("building ferry")
	if err := command(ctx, "go", "build -C", b.module, "-o", b.built("ferry"), "./cmd/ferry").run(); err != nil || b.model != "" {
		return err
	}
	return b.downloadModel(ctx)
}

func (b *bench) pull(ctx context.Context) (findings, error) {
	goTree, err := command(ctx, "go", "env GOROOT").text()
	if err != nil {
		return findings{}, err
	}
	var results []*pullResult
	for _, folder := range []struct{ given, otherwise, name string }{{b.model, b.downloadedModel(), "GPT-2"}, {b.tree, goTree, "The Go tree"}} {
		r := &pullResult{name: folder.name, ferry: map[place]*contest.Contender{}}
		if folder.given != "" {
			r.name = "`" + filepath.Base(folder.given) + "`"
		}
		log.Printf("pull: %s", r.name)
		if err := b.pullFolder(ctx, cmp.Or(folder.given, folder.otherwise), r); err != nil {
			return findings{}, err
		}
		results = append(results, r)
	}
	return b.pullFindings(results), nil
}

// pullFolder serves a plain copy of the original, since each program has its own way with links.
func (b *bench) pullFolder(ctx context.Context, original string, r *pullResult) (err error) {
	scratch, err := os.MkdirTemp(cmp.Or(b.dir, b.cache), "pull")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	from, err := filepath.Abs(filepath.Join(scratch, "source"))
	if err != nil {
		return err
	}
	if err := command(ctx, "cp", "--recursive --dereference --no-preserve=mode --", original, from).run(); err != nil {
		return err
	}
	if r.files, r.bytes, err = weigh(from); err != nil {
		return err
	} else if r.bytes == 0 {
		return fmt.Errorf("%s has no bytes to pull", original)
	}
	ferryServer, ferryCopy, err := b.serveFerry(ctx, from)
	if err != nil {
		return err
	}
	defer ferryServer.stop()
	rsyncServer, rsyncCopy, err := b.serveRsync(ctx, from)
	if err != nil {
		return err
	}
	defer rsyncServer.stop()
	return b.holdPulls(ctx, r, from, ferryCopy, rsyncCopy)
}

func (b *bench) holdPulls(ctx context.Context, r *pullResult, from string, ferryCopy, rsyncCopy copier) (err error) {
	w := work{"A pull of " + r.name, "GB/s"}
	timed := func(c copier) turn {
		return func(ctx context.Context, s contest.Setting) (float64, error) {
			elapsed, err := timeCopy(ctx, c, s, from, filepath.Join(filepath.Dir(from), "copy"))
			return float64(r.bytes) / float64(elapsed), err
		}
	}
	if r.rsync, _, err = b.heat(ctx, w, "rsync", rsyncTunings, timed(rsyncCopy)); err != nil {
		return err
	}
	if r.tar, _, err = b.heat(ctx, w, "tar", tarTunings, timed(b.tarFrom(from))); err != nil {
		return err
	}
	field := []*contest.Contender{r.rsync, r.tar}
	for _, p := range b.places {
		r.ferry[p] = b.enter(w, "ferry", contest.Setting("--transports "+p), timed(ferryCopy))
		field = append(field, r.ferry[p])
	}
	return contest.Plain.Rotate(ctx, b.repeats, field)
}

// timeCopy times a copy with the sync after it. Then it compares every byte, and removes the copy.
func timeCopy(ctx context.Context, c copier, s contest.Setting, from, to string) (elapsed time.Duration, err error) {
	if err := os.Mkdir(to, 0o755); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(to)) }()
	sync := func() error { return command(ctx, "sync", "--file-system", to).run() }
	if err := sync(); err != nil { // or this turn would pay for the one before
		return 0, err
	}
	began := time.Now()
	if err := c(ctx, s, to); err != nil {
		return 0, err
	}
	if err := sync(); err != nil {
		return 0, err
	}
	elapsed = time.Since(began)
	if differences, err := command(ctx, "diff", "--recursive --brief", from, to).text(); err != nil {
		return 0, fmt.Errorf("the copy differs: %w%.1000s", err, differences)
	}
	return elapsed, nil
}

func weigh(folder string) (files, bytes int64, err error) {
	err = filepath.WalkDir(folder, func(_ string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err == nil {
			files, bytes = files+1, bytes+info.Size()
		}
		return err
	})
	return files, bytes, err
}
