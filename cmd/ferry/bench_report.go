package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// A benchTable lays out a benchmark's results.
type benchTable[Result any] struct {
	// row has fixed widths, so that each row can be printed as soon as it is measured.
	row      string
	headings []any
	cells    func(Result) []any
	footer   string
}

// A benchReport prints results in a table as they come, or as JSON at the end.
type benchReport[Result any] struct {
	table   benchTable[Result]
	out     io.Writer
	json    bool
	results []Result
}

func (r *benchReport[Result]) add(result Result) error {
	if r.results = append(r.results, result); r.json {
		return nil
	}
	if len(r.results) == 1 {
		fmt.Fprintf(r.out, r.table.row, r.table.headings...)
	}
	_, err := fmt.Fprintf(r.out, r.table.row, r.table.cells(result)...)
	return err
}

func (r *benchReport[Result]) finish() error {
	if r.json {
		encoder := json.NewEncoder(r.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r.results)
	}
	_, err := fmt.Fprintf(r.out, "\n%s\n", r.table.footer)
	return err
}
