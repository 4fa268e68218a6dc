package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

// blockResults holds all the repeats of one block size.
type blockResults struct {
	block  benchkit.Size
	limits limits.Runs
	// first has each case's first transfer in each repeat.
	first map[string][]sample
	// warm has the rounds of each repeat.
	warm map[caseOp][][]sample
}

type caseOp struct {
	name string
	op   ferry.Op
}

// bandwidth lets limits and ferry take turns, so that a busy spell of the machine hits both.
func (b *bench) bandwidth(ctx context.Context) ([]report.Table, error) {
	var program string
	if !b.skipLimits {
		dir, err := os.MkdirTemp("", "ratios")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		program = filepath.Join(dir, "limits")
		if err := limits.Build(ctx, program); err != nil {
			return nil, err
		}
	}
	var rows []string
	for _, c := range b.cases {
		rows = append(rows, c.limits...)
	}
	var results []*blockResults
	for _, block := range b.blocksOr(32<<10, 4<<10, 256) {
		results = append(results, &blockResults{block: block, first: map[string][]sample{}, warm: map[caseOp][][]sample{}})
	}
	for repeat := range b.repeats {
		for _, r := range results {
			log.Printf("bandwidth: repeat %d of %d, blocks of %v", repeat+1, b.repeats, r.block)
			if !b.skipLimits {
				figures, err := limits.Run(ctx, program, r.block, b.rounds, rows)
				if err != nil {
					return nil, err
				}
				r.limits = append(r.limits, figures)
			}
			for _, c := range b.cases {
				if c.target == 0 && repeat > 0 {
					continue
				}
				if err := b.measureCase(ctx, c, r); err != nil {
					return nil, fmt.Errorf("case %v: %w", c, err)
				}
			}
		}
	}
	return []report.Table{b.bandwidthTable(results), b.firstTransferTable(results)}, nil
}

func (b *bench) measureCase(ctx context.Context, c benchCase, r *blockResults) error {
	return b.withPair(ctx, b.config(c), limits.Work(r.block, c.memory), func(p pair) error {
		first, err := p.sample(ctx, b.ops[0])
		if err != nil {
			return err
		}
		r.first[c.name] = append(r.first[c.name], first)
		for _, op := range b.ops {
			rounds, err := p.samples(ctx, op, b.rounds)
			if err != nil {
				return err
			}
			r.warm[caseOp{c.name, op}] = append(r.warm[caseOp{c.name, op}], rounds)
		}
		return nil
	})
}

func gbPerSecond(rounds []sample) float64 {
	return benchkit.MedianOf(rounds, func(s sample) float64 { return limits.Moved / float64(s.Elapsed) })
}

func cpuPerGB(rounds []sample) float64 {
	return benchkit.MedianOf(rounds, func(s sample) float64 { return s.CPU.Seconds() / (limits.Moved / 1e9) })
}

func (b *bench) bandwidthTable(results []*blockResults) report.Table {
	t := report.Table{
		Title: "Bandwidth",
		Note: fmt.Sprintf("256 MiB of shuffled blocks out of 1 GiB pools, from before NewTransfer until Wait returns. "+
			"Medians of %d repeats (one for a case without a target), each the median of %d rounds. "+
			"CPU time is that of both processes. The goals for reads are in bench/peers.", b.repeats, b.rounds),
		Columns: []string{"Case", "Block", "Op", "Route", "GB/s", "Repeats", "Limit", "Limit GB/s", "Ratio", "Target", "Met", "CPU s/GB"},
	}
	for _, c := range b.cases {
		for _, r := range results {
			for _, op := range b.ops {
				repeats := r.warm[caseOp{c.name, op}]
				var rates []float64
				for _, rounds := range repeats {
					rates = append(rates, gbPerSecond(rounds))
				}
				rate, comparison := benchkit.Median(rates), make([]any, 5)
				if name, limit := r.limits.Best(c.limits); limit > 0 {
					comparison = append([]any{name, limit}, c.ratioTarget(op, r.block).Judge(rate/limit)...)
				}
				t.Add(c, r.block, op, routes(slices.Concat(repeats...)), rate, report.Range(rates), comparison, benchkit.MedianOf(repeats, cpuPerGB))
			}
		}
	}
	return t
}

func (b *bench) firstTransferTable(results []*blockResults) report.Table {
	t := report.Table{
		Title:   "The first transfer after Connect",
		Note:    "The same work in a new session, without Prepare.",
		Columns: []string{"Case", "Block", "Op", "Route", "First ms", "First GB/s", "Blocked ms", "Later ms"},
	}
	for _, c := range b.cases {
		for _, r := range results {
			first, later := r.first[c.name], slices.Concat(r.warm[caseOp{c.name, b.ops[0]}]...)
			t.Add(c, r.block, b.ops[0], routes(first), benchkit.MedianOf(first, sample.elapsedMs), gbPerSecond(first),
				benchkit.MedianOf(first, sample.blockedMs), benchkit.MedianOf(later, sample.elapsedMs))
		}
	}
	return t
}
