package main

import (
	"context"
	"slices"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

const (
	// scalePool is the same for every size, so that the processor's cache helps none of them.
	scalePool = 512 << 20
	// indexBytes is what a block's two indices take in the caller's hands.
	indexBytes = 16
)

var (
	scaleBase = kvbench.Shape{Name: "base", Regions: 16, Block: 4 << 10, FarStride: 4 << 10, Moved: 400}
	tenfold   = []kvbench.Shape{
		{Name: "blocks", Regions: 16, Block: 4 << 10, FarStride: 4 << 10, Moved: 4000},
		{Name: "regions", Regions: 160, Block: 4 << 10, FarStride: 4 << 10, Moved: 400},
		{Name: "bytes", Regions: 16, Block: 40 << 10, FarStride: 40 << 10, Moved: 400},
	}
)

func (b *bench) scale(ctx context.Context) ([]report.Table, error) {
	t := report.Table{
		Title: "Ten times the work",
		Note: "Against 400 blocks of 4 KiB in each of 16 regions: ten times the blocks in each region, the regions, " +
			"or the bytes in each block. Memory is how much more both processes allocate on the heap for a warm " +
			"transfer, and its target is the size of that transfer's indices.",
		Columns: []string{"Case", "Op", "Ten times the", "Route", "Base ms", "ms", "Time ratio", "Time target", "Time met",
			"More KiB", "Memory target", "Memory met"},
	}
	for _, c := range b.casesWithTargets() {
		all, err := b.sampleShapes(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, shape := range tenfold {
			base, large := all[scaleBase.Name], all[shape.Name]
			for _, op := range b.ops {
				baseMs, ms := benchkit.MedianOf(base[op], sample.elapsedMs), benchkit.MedianOf(large[op], sample.elapsedMs)
				moreKiB := benchkit.MedianOf(large[op], sample.heapKiB) - benchkit.MedianOf(base[op], sample.heapKiB)
				indexKiB := float64(shape.Regions*shape.Moved*indexBytes) / 1024
				t.Add(c, op, shape, routes(large[op]), baseMs, ms, report.AtMost(12).Judge(ms/baseMs), report.AtMost(indexKiB).Judge(moreKiB))
			}
		}
	}
	return []report.Table{t}, nil
}

// sampleShapes lets the shapes take turns, so that a slow spell of the machine hits them all.
func (b *bench) sampleShapes(ctx context.Context, c benchCase) (map[string]map[ferry.Op][]sample, error) {
	all := map[string]map[ferry.Op][]sample{}
	for _, shape := range slices.Repeat(append([]kvbench.Shape{scaleBase}, tenfold...), b.repeats) {
		if all[shape.Name] == nil {
			all[shape.Name] = map[ferry.Op][]sample{}
		}
		w := kvbench.Workload{Shape: shape, Memory: c.memory, Pool: scalePool}
		err := b.withPair(ctx, b.config(c), w, func(p pair) error {
			for _, op := range b.ops {
				rounds, err := p.samples(ctx, op, b.rounds)
				if err != nil {
					return err
				}
				all[shape.Name][op] = append(all[shape.Name][op], rounds...)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
