// Package report holds the tables, targets and flags that the commands under bench share.
package report

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Table's cells are text, numbers, or nil where there is nothing to say.
type Table struct {
	Title, Note string
	Columns     []string
	rows        [][]any
}

// Add appends a row. A cell that is itself a slice of cells fills several columns.
func (t *Table) Add(cells ...any) {
	var row []any
	for _, cell := range cells {
		switch cell := cell.(type) {
		case []any:
			row = append(row, cell...)
		case fmt.Stringer:
			row = append(row, cell.String())
		default:
			row = append(row, cell)
		}
	}
	t.rows = append(t.rows, row)
}

// Empty says whether the table has no rows.
func (t Table) Empty() bool { return len(t.rows) == 0 }

// Markdown prints the table under its title and note.
func (t Table) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n%s\n\n| %s |\n|%s\n",
		t.Title, t.Note, strings.Join(t.Columns, " | "), strings.Repeat("---|", len(t.Columns)))
	for _, row := range t.rows {
		for _, cell := range row {
			fmt.Fprintf(&text, "| %s ", CellText(cell))
		}
		text.WriteString("|\n")
	}
	return text.String() + "\n"
}

// CellText prints a cell, and a number with three digits.
func CellText(cell any) string {
	switch cell := cell.(type) {
	case nil:
		return "-"
	case bool:
		return map[bool]string{true: "yes", false: "**no**"}[cell]
	case float64:
		if math.Abs(cell) >= 100 {
			return strconv.FormatFloat(cell, 'f', 0, 64)
		}
		return strconv.FormatFloat(cell, 'g', 3, 64)
	}
	return fmt.Sprint(cell)
}

// Range is the cell with the lowest and highest of at least one figure.
func Range(figures []float64) string {
	return CellText(slices.Min(figures)) + " to " + CellText(slices.Max(figures))
}

// MarshalJSON makes each row an object, keyed by the columns.
func (t Table) MarshalJSON() ([]byte, error) {
	rows := make([]map[string]any, len(t.rows))
	for i, row := range t.rows {
		rows[i] = map[string]any{}
		for column, cell := range row {
			rows[i][t.Columns[column]] = cell
		}
	}
	return json.Marshal(map[string]any{"title": t.Title, "note": t.Note, "rows": rows})
}

// A Target bounds a figure. The zero value is none.
type Target struct {
	text string
	met  func(figure float64) bool
}

// AtLeast is met by the bound and anything above it.
func AtLeast(bound float64) Target {
	return Target{"≥ " + CellText(bound), func(figure float64) bool { return figure >= bound }}
}

// AtMost is met by the bound and anything below it.
func AtMost(bound float64) Target {
	return Target{"≤ " + CellText(bound), func(figure float64) bool { return figure <= bound }}
}

// Under is met by anything below the bound.
func Under(bound float64) Target {
	return Target{"< " + CellText(bound), func(figure float64) bool { return figure < bound }}
}

// Bound is the cell that states the target.
func (t Target) Bound() any {
	if t.met == nil {
		return nil
	}
	return t.text
}

// Met is the cell that says whether a figure meets the target.
func (t Target) Met(figure float64) any {
	if t.met == nil {
		return nil
	}
	return t.met(figure)
}

// Judge gives three cells: the figure, the target, and whether it is met.
func (t Target) Judge(figure float64) []any { return []any{figure, t.Bound(), t.Met(figure)} }
