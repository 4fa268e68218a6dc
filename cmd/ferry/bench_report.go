package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/kvbench"
)

// kvRow has fixed widths, so that each row can be printed as soon as it is measured.
const kvRow = "%-11s  %17s  %11s  %-5s  %-8s  %-8s  %6s  %9s\n"

// A kvReport prints the results of `ferry bench kv`.
type kvReport struct {
	out     io.Writer
	json    bool
	results []kvbench.Result
}

func (r *kvReport) add(result kvbench.Result) error {
	if r.results = append(r.results, result); r.json {
		return nil
	}
	if len(r.results) == 1 {
		fmt.Fprintf(r.out, kvRow, "SHAPE", "BLOCKS MOVED", "IN THE LIST", "OP", "MEMORY", "ROUTE", "GB/s", "BLOCKED")
	}
	_, err := fmt.Fprintf(r.out, kvRow, result.Shape,
		humanize.Comma(int64(result.Blocks))+" x "+kvbench.BlockSize(result.BlockBytes).String(),
		humanize.Comma(int64(result.ListBlocks)), result.Op, result.Memory, result.Route,
		fmt.Sprintf("%.2f", result.GBPerS), fmt.Sprintf("%.3f ms", result.BlockedMs))
	return err
}

func (r *kvReport) finish() error {
	if r.json {
		encoder := json.NewEncoder(r.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r.results)
	}
	_, err := fmt.Fprintln(r.out, "\nEvery byte was checked. Figures are medians; BLOCKED is the time in NewTransfer and Post.")
	return err
}
