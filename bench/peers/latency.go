package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/perftest"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/opsbench"
)

const threadSafe contest.Setting = "-M multi"

var ucxIn = map[place]struct {
	// fixed and perKiB are a guess at an iteration's time, which only sets a turn's length.
	fixed, perKiB time.Duration
	tunings       []contest.Setting
}{
	oneHost: {250 * time.Nanosecond, 100 * time.Nanosecond, []contest.Setting{
		perftest.PosixOnly.With(perftest.EarlyRendezvous), perftest.PosixOnly.With(perftest.OldProtocols), perftest.EagerRing,
	}},
	overTCP: {12 * time.Microsecond, 600 * time.Nanosecond, []contest.Setting{
		perftest.OldProtocols, perftest.EagerSegments, perftest.EagerSegments.With(perftest.OldProtocols),
	}},
}

// A latencyResult holds the contenders at one size. Their speeds are one-way trips a second.
type latencyResult struct {
	size  benchkit.Size
	ferry *ferrySide
	// best may be defaults. multi is the faster of the defaults and the heat's winner in UCX's thread-safe mode.
	defaults, best, multi *contest.Contender
}

func (b *bench) latency(ctx context.Context) (findings, error) {
	results := map[place][]latencyResult{}
	for _, p := range b.places {
		for _, size := range b.sizes {
			log.Printf("latency: %v over %s", size, p)
			r, err := b.measureLatency(ctx, p, size)
			if err != nil {
				return findings{}, err
			}
			results[p] = append(results[p], r)
		}
	}
	return b.latencyFindings(results), nil
}

func (b *bench) measureLatency(ctx context.Context, p place, size benchkit.Size) (latencyResult, error) {
	w, ucx := work{fmt.Sprintf("%s, messages of %v", p.title(), size), "trips/s"}, ucxIn[p]
	test := perftest.Work{
		Test: "tag_lat", Transport: string(p), Size: size, Window: 1,
		Time: b.time, Iteration: ucx.fixed + ucx.perKiB*time.Duration(size)/1024,
	}
	take := func(ctx context.Context, s contest.Setting) (float64, error) {
		return test.Run(ctx, b.installed("ucx_perftest"), s)
	}
	tuned, setting, err := b.heat(ctx, w, "UCX", append([]contest.Setting{contest.Defaults}, ucx.tunings...), take)
	if err != nil {
		return latencyResult{}, err
	}
	r := latencyResult{size: size, ferry: b.enterPingPong(w, p, size), defaults: tuned, multi: b.enter(w, "UCX", setting.With(threadSafe), take)}
	field := []*contest.Contender{tuned, r.ferry.Contender, r.multi}
	multiDefaults := r.multi
	if setting != contest.Defaults {
		r.defaults, multiDefaults = b.enter(w, "UCX", contest.Defaults, take), b.enter(w, "UCX", threadSafe, take)
		field = append(field, r.defaults, multiDefaults)
	}
	if err := contest.Plain.Rotate(ctx, b.repeats, field); err != nil {
		return r, err
	}
	r.best, r.multi = contest.Fastest(r.defaults, tuned), contest.Fastest(multiDefaults, r.multi)
	return r, nil
}

// pingPong is in Alloc memory, since ucx_perftest has UCX allocate its buffers.
func (b *bench) pingPong(size benchkit.Size) opsbench.Case {
	return opsbench.Case{Test: opsbench.Tag, Size: size, Memory: opsbench.Alloc, Window: 1, Time: b.time}
}

func (b *bench) enterPingPong(w work, p place, size benchkit.Size) *ferrySide {
	f := new(ferrySide)
	f.Contender = b.enter(w, "ferry", contest.Defaults, func(ctx context.Context, _ contest.Setting) (perSecond float64, err error) {
		err = benchkit.WithChild(ctx, p.config(), b.childArgs(messageChild), func(agent *ferry.Agent, ticket string) error {
			client, err := opsbench.Connect(ctx, agent, ticket)
			if err != nil {
				return err
			}
			got, err := client.Latency(ctx, b.pingPong(size))
			perSecond, f.routes = 1e6/got.Mean, append(f.routes, got.Route)
			return err
		})
		return perSecond, err
	})
	return f
}
