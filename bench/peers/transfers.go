package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
	"github.com/ferry/ferry/internal/opsbench"
)

// A ferrySide is a contender with what else its turns tell.
type ferrySide struct {
	*contest.Contender
	routes    []string
	blockedMs []float64
}

func (f *ferrySide) route() string { return opsbench.JoinRoutes(f.routes...) }

// finalists are a library's best two settings in its heat, where one turn is too noisy to name a winner.
type finalists []*contest.Contender

func (f finalists) best() *contest.Contender { return contest.Fastest(f...) }

// A transferResult holds the contenders at one block size.
type transferResult struct {
	block benchkit.Size
	// ferry is by the name of a case.
	ferry    map[string]*ferrySide
	nixlAPI  map[place]*ferrySide
	nixl     map[place]finalists
	mooncake finalists
	limits   limits.Runs
}

func (b *bench) prepareTransfers(ctx context.Context) error {
	if err := limits.Build(ctx, b.built("limits")); err != nil || b.skipNIXLAPI {
		return err
	}
	log.Print("building ferry's Python package")
	if err := b.pipInstall(ctx, "--no-deps", "--no-build-isolation", "--force-reinstall", b.module); err != nil {
		return fmt.Errorf("building ferry's Python package, which -skip-nixl-api leaves out: %w", err)
	}
	return nil
}

func (b *bench) transfers(ctx context.Context) (findings, error) {
	var results []*transferResult
	for _, block := range b.blocks {
		log.Printf("transfers: blocks of %v", block)
		r := &transferResult{block: block, ferry: map[string]*ferrySide{}, nixlAPI: map[place]*ferrySide{}, nixl: map[place]finalists{}}
		field, err := b.enterTransfers(ctx, r)
		if err == nil {
			err = contest.Plain.Rotate(ctx, b.repeats, field)
		}
		if err != nil {
			return findings{}, err
		}
		results = append(results, r)
	}
	return b.transferFindings(results), nil
}

// enterTransfers holds the heats, and returns those who then take turns, each next to its rivals.
func (b *bench) enterTransfers(ctx context.Context, r *transferResult) (field []*contest.Contender, err error) {
	for _, p := range b.places {
		for _, c := range casesIn(p) {
			r.ferry[c.name] = b.enterFerry(c, r.block)
			field = append(field, r.ferry[c.name].Contender)
		}
		if r.nixl[p], err = b.finalistsOf(ctx, nixl, p, r.block); err != nil {
			return nil, err
		}
		field = append(field, r.nixl[p]...)
		if _, judged := shareOfLimit[r.block]; judged && !b.skipNIXLAPI {
			r.nixlAPI[p] = b.enterNIXLAPI(p, r.block)
			field = append(field, r.nixlAPI[p].Contender)
		}
	}
	if r.mooncake, err = b.finalistsOf(ctx, mooncake, overTCP, r.block); err != nil {
		return nil, err
	}
	// Between the places, since it serves both.
	return slices.Insert(append(field, r.mooncake...), len(field)/2, b.enterLimits(r)), nil
}

func transferWork(where string, block benchkit.Size) work {
	return work{fmt.Sprintf("%s, blocks of %v", where, block), "GB/s"}
}

func (b *bench) finalistsOf(ctx context.Context, l library, p place, block benchkit.Size) (finalists, error) {
	all := b.enterEach(transferWork(p.title(), block), l.name, l.tunings[p], func(ctx context.Context, s contest.Setting) (float64, error) {
		result, err := b.kvpull(ctx, l, p, block, s)
		return result.GBs, err
	})
	return contest.Plain.Heat(ctx, 2, all)
}

func (b *bench) enterNIXLAPI(p place, block benchkit.Size) *ferrySide {
	f := new(ferrySide)
	f.Contender = b.enter(transferWork(p.title(), block), ferryNIXL.name, contest.Defaults, func(ctx context.Context, s contest.Setting) (float64, error) {
		result, err := b.kvpull(ctx, ferryNIXL, p, block, s)
		f.blockedMs = append(f.blockedMs, result.BlockedMs)
		return result.GBs, err
	})
	return f
}

func (b *bench) enterFerry(c transferCase, block benchkit.Size) *ferrySide {
	f := new(ferrySide)
	f.Contender = b.enter(transferWork(c.name, block), "ferry", contest.Defaults, func(ctx context.Context, _ contest.Setting) (gbs float64, err error) {
		err = benchkit.WithChild(ctx, c.place.config(), b.childArgs(transferChild), func(agent *ferry.Agent, ticket string) error {
			client, err := kvbench.Connect(ctx, agent, ticket)
			if err != nil {
				return err
			}
			return client.Run(ctx, limits.Work(block, c.memory), []ferry.Op{ferry.Read}, b.rounds, func(result kvbench.Result) error {
				gbs, f.routes = result.GBPerS, append(f.routes, result.Route)
				return nil
			})
		})
		return gbs, err
	})
	return f
}

// enterLimits measures every row in one turn, whose speed is the best of them.
func (b *bench) enterLimits(r *transferResult) *contest.Contender {
	var rows []string
	for _, c := range casesIn(b.places...) {
		rows = append(rows, c.limits...)
	}
	return b.enter(transferWork("The fastest route", r.block), "limits", contest.Defaults, func(ctx context.Context, _ contest.Setting) (float64, error) {
		figures, err := limits.Run(ctx, b.built("limits"), r.block, b.rounds, rows)
		r.limits = append(r.limits, figures)
		_, gbs := limits.Runs{figures}.Best(rows)
		return gbs, err
	})
}
