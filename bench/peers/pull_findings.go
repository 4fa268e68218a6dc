package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
)

func (b *bench) pullFindings(results []*pullResult) findings {
	figures := report.Table{
		Title: "`ferry pull` beside rsync and tar",
		Note: fmt.Sprintf("Seconds from the client's start until a sync after it has returned, from a folder in the page cache to a new one. "+
			"Medians of %d turns; each copy is compared byte for byte. rsync and tar cross TCP, and ferry each transport in turn. "+
			"The ratio is the faster rival's time over ferry's.", b.repeats),
		Columns: []string{"Folder", "Files", "Size", "Ferry's transport", "Ferry", "rsync", "tar", "Ratio", "Goal", "Met"},
	}
	details := report.Table{
		Title: "Pulls: ranges and settings", Note: "Seconds, over the same turns. A rival has the setting that won its heat.",
		Columns: []string{"Folder", "Program", "Range", "Setting"},
	}
	for _, r := range results {
		gigabytes := float64(r.bytes) / 1e9
		seconds := func(c *contest.Contender) float64 { return gigabytes / c.Median() }
		detail := func(program string, c *contest.Contender) {
			details.Add(r.name, program, timeRange(c, gigabytes), c.Name)
		}
		for _, p := range b.places {
			ours := r.ferry[p]
			figures.Add(r.name, humanize.Comma(r.files), humanize.Bytes(uint64(r.bytes)), string(p), seconds(ours), seconds(r.rsync), seconds(r.tar),
				pullGoal.Judge(ours.Over(contest.Fastest(r.rsync, r.tar).Speeds)))
			detail("ferry", ours)
		}
		detail("rsync", r.rsync)
		detail("tar", r.tar)
	}
	return findings{tables: []report.Table{figures, details}}
}
