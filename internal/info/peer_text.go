package info

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

func (peer *Peer) write(p *page) {
	p.line("")
	p.line("PEER %s", peer.Name)
	p.table(rowsOf(peer.Routes, func(r Reach) []string { return []string{r.Route, Use{r.Reachable, r.Reason}.verdict()} }), "ROUTE", "REACHES IT")
	p.table(rowsOf(peer.Rails, func(r Rail) []string { return []string{r.Name, r.Route, cmp.Or(r.Reason, "up")} }), "RAIL", "ROUTE", "STATE")
	peer.writeCosts(p)
}

// writeCosts gives each sample a row, and each route that carries any a column.
func (peer *Peer) writeCosts(p *page) {
	headings := []string{"READ OF", "MEMORY", "CHOSEN", "SPEED"}
	for _, r := range peer.Routes {
		if slices.ContainsFunc(peer.Costs, func(e Cost) bool { return e.Route == r.Route }) {
			headings = append(headings, r.Route)
		}
	}
	var rows [][]string
	for i, e := range peer.Costs {
		if i == 0 || e.Sample != peer.Costs[i-1].Sample {
			shape := fmt.Sprint(humanize.Comma(e.Blocks), " x ", humanize.IBytes(uint64(e.BlockBytes)))
			rows = append(rows, append([]string{shape, e.Memory}, make([]string, len(headings)-2)...))
		}
		row := rows[len(rows)-1]
		if row[slices.Index(headings, e.Route)] = rounded(e.Seconds, "s"); e.Chosen {
			row[2], row[3] = e.Route, rounded(float64(e.Blocks*e.BlockBytes)/e.Seconds, "B/s")
		}
	}
	if p.table(rows, headings...); len(rows) > 0 {
		p.line("These are estimates, from default figures and the links' speeds. `ferry bench` measures.")
	}
}

func rounded(value float64, unit string) string {
	value, prefix := humanize.ComputeSI(value)
	if value < 10 {
		return fmt.Sprintf("%.1f %s%s", value, prefix, unit)
	}
	return fmt.Sprintf("%.0f %s%s", value, prefix, unit)
}
