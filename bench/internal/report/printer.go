package report

import (
	"encoding/json"
	"io"
)

// A Printer prints tables as Markdown when they come, or as one JSON array at the end.
type Printer struct {
	Out    io.Writer
	JSON   bool
	tables []Table
}

// Add takes tables that are complete.
func (p *Printer) Add(tables ...Table) error {
	if p.tables = append(p.tables, tables...); p.JSON {
		return nil
	}
	for _, t := range tables {
		if _, err := io.WriteString(p.Out, t.Markdown()); err != nil {
			return err
		}
	}
	return nil
}

// Finish follows the last table.
func (p *Printer) Finish() error {
	if !p.JSON {
		return nil
	}
	encoder := json.NewEncoder(p.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(p.tables)
}
