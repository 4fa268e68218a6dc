package main

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A table's cells are text, numbers, or nil where there is nothing to say.
type table struct {
	title, note string
	columns     []string
	rows        [][]any
}

// add appends a row. A cell that is itself a slice of cells fills several columns.
func (t *table) add(cells ...any) {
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

func (t table) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n%s\n\n| %s |\n|%s\n",
		t.title, t.note, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	for _, row := range t.rows {
		for _, cell := range row {
			fmt.Fprintf(&text, "| %s ", cellText(cell))
		}
		text.WriteString("|\n")
	}
	return text.String() + "\n"
}

func cellText(cell any) string {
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

// MarshalJSON makes each row an object, keyed by the columns.
func (t table) MarshalJSON() ([]byte, error) {
	rows := make([]map[string]any, len(t.rows))
	for i, row := range t.rows {
		rows[i] = map[string]any{}
		for column, cell := range row {
			rows[i][t.columns[column]] = cell
		}
	}
	return json.Marshal(map[string]any{"title": t.title, "note": t.note, "rows": rows})
}

// A target bounds a figure. The zero value is none.
type target struct {
	text string
	met  func(figure float64) bool
}

func atLeast(bound float64) target {
	return target{"≥ " + cellText(bound), func(figure float64) bool { return figure >= bound }}
}

func atMost(bound float64) target {
	return target{"≤ " + cellText(bound), func(figure float64) bool { return figure <= bound }}
}

func under(bound float64) target {
	return target{"< " + cellText(bound), func(figure float64) bool { return figure < bound }}
}

// judge gives three cells: the figure, the target, and whether it is met.
func (t target) judge(figure float64) []any {
	if t.met == nil {
		return []any{figure, nil, nil}
	}
	return []any{figure, t.text, t.met(figure)}
}
