package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/bench/internal/report"
)

// Findings are a section's tables, and the charts for its plot's file if it has one.
type findings struct {
	tables   []report.Table
	plotFile string
	charts   []plot.Chart
}

// An output rewrites its files after each section, so that an interrupt loses only the current one.
type output struct {
	folder   string
	screen   io.Writer
	tables   []report.Table
	markdown strings.Builder
}

type turnsRecord struct {
	Work    string    `json:"work"`
	Program string    `json:"program"`
	Setting string    `json:"setting"`
	Unit    string    `json:"unit"`
	Heat    float64   `json:"heat,omitempty"`
	Turns   []float64 `json:"turns,omitempty"`
}

func (o *output) add(found findings, entries []entry) error {
	for _, t := range found.tables {
		if t.Empty() {
			continue
		}
		o.tables = append(o.tables, t)
		if _, err := io.WriteString(io.MultiWriter(&o.markdown, o.screen), t.Markdown()); err != nil {
			return err
		}
	}
	turns := []turnsRecord{}
	for _, e := range entries {
		turns = append(turns, turnsRecord{e.work.name, e.program, strings.Trim(e.Name, "`"), e.work.unit, e.InHeat, e.Speeds})
	}
	all, err := json.MarshalIndent(map[string]any{"tables": o.tables, "contenders": turns}, "", "  ")
	if err != nil {
		return err
	}
	files := map[string]string{"peers.md": o.markdown.String(), "peers.json": string(all) + "\n"}
	if found.plotFile != "" {
		files[found.plotFile] = plot.SVG(found.charts...)
	}
	for name, contents := range files {
		if err := os.WriteFile(filepath.Join(o.folder, name), []byte(contents), 0o644); err != nil {
			return err
		}
	}
	return nil
}
