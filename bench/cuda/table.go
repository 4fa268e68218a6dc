package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

// leastJudged is several times a data centre GPU's L2 cache, which would flatter smaller turns.
const leastJudged = 256 << 20

// A result is one case's timed turns in one direction.
type result struct {
	benchCase
	op    ferry.Op
	turns []turn
}

var figureColumns = []string{"GB/s", "Repeats", "Reference", "Reference GB/s", "Ratio", "Target", "Met", "Reposted ratio"}

func (b *bench) table(results []result, on hardware) report.Table {
	t := report.Table{
		Title: "GPU memory", Note: b.note(on),
		Columns: slices.Concat([]string{"Case", "Block", "Op", "Direction", "Route"}, figureColumns, []string{"Rejected"}),
	}
	for _, r := range results {
		figures := make([]any, len(figureColumns))
		if !on.isDouble {
			figures = b.figures(r)
		}
		t.Add(r.name, r.block, r.op, r.direction(r.op), r.routes(), figures, r.rejections())
	}
	return t
}

func (b *bench) note(on hardware) string {
	if on.isDouble {
		return "The driver is the tests' double and no GPU, so there are no figures. Every byte that ferry moved was checked."
	}
	note := fmt.Sprintf("On %s. %v of shuffled blocks out of %v pools in %d regions, from before NewTransfer until Wait returns; "+
		"the reposted ratio is for Post and Wait alone. Medians of %d turns with the reference. Every byte that ferry moved was checked.",
		on.name, benchkit.Size(b.bytes), benchkit.Size(2*b.bytes), regions, b.repeats)
	if b.bytes < leastJudged {
		note += fmt.Sprintf(" Under %v the GPU's cache flatters the figures, so no target applies.", benchkit.Size(leastJudged))
	}
	return note
}

func (b *bench) figures(r result) []any {
	rate := func(d time.Duration) float64 { return float64(b.bytes) / float64(max(d, 1)) }
	var rates []float64
	for _, t := range r.turns {
		rates = append(rates, rate(t.Elapsed))
	}
	ours := benchkit.Median(rates)
	theirs := benchkit.MedianOf(r.turns, func(t turn) float64 { return rate(t.reference) })
	reposted := benchkit.MedianOf(r.turns, func(t turn) float64 { return rate(t.reposted) })
	var bound, met any
	if r.target > 0 && b.bytes >= leastJudged {
		target := report.AtLeast(r.target)
		if bound, met = target.Bound(), target.Met(ours/theirs); r.routes() != r.route {
			met = false
		}
	}
	return []any{ours, report.Range(rates), r.reference, theirs, ours / theirs, bound, met, reposted / theirs}
}

func (r result) routes() string {
	var routes []string
	for _, t := range r.turns {
		routes = append(routes, t.Route)
	}
	return distinct(routes, ",")
}

// rejections are the reasons against the case's own route and the GPU's fast ways, or nil.
func (r result) rejections() any {
	var reasons []string
	for _, t := range r.turns {
		for _, rejection := range t.rejected {
			if slices.Contains([]string{r.route, "cuda/kernel", "cuda/direct"}, rejection.Route) {
				reasons = append(reasons, rejection.Route+": "+rejection.Reason)
			}
		}
	}
	if reasons == nil {
		return nil
	}
	return distinct(reasons, "; ")
}

func distinct(texts []string, separator string) string {
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), separator)
}

func (b *bench) print(out io.Writer, table report.Table) error {
	printTo := func(out io.Writer, json bool) error {
		printer := report.Printer{Out: out, JSON: json}
		return errors.Join(printer.Add(table), printer.Finish())
	}
	if err := printTo(out, b.json); err != nil || b.jsonFile == "" {
		return err
	}
	file, err := os.Create(b.jsonFile)
	if err != nil {
		return fmt.Errorf("-json-file: %w", err)
	}
	return errors.Join(printTo(file, true), file.Close())
}
