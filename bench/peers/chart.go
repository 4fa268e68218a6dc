package main

import (
	"github.com/ferry/ferry/bench/internal/plot"
	"github.com/ferry/ferry/internal/benchkit"
)

// A curve is a series with a figure for each size.
func curve[T any](name, colour string, style plot.Style, results []T, at func(T) (benchkit.Size, float64)) plot.Series {
	s := plot.Series{Name: name, Colour: colour, Style: style}
	for _, r := range results {
		size, figure := at(r)
		s.Points = append(s.Points, plot.Point{X: float64(size), Y: figure})
	}
	return s
}

// withAxes gives charts of curves a tick at each size, and one vertical axis, so that they compare.
func withAxes(charts []plot.Chart, sizeLabel, figureLabel string) []plot.Chart {
	x := plot.Axis{Label: sizeLabel, Format: func(size float64) string { return benchkit.Size(size).String() }}
	for _, p := range charts[0].Series[0].Points {
		x.Ticks = append(x.Ticks, p.X)
	}
	var figures []float64
	for _, chart := range charts {
		for _, s := range chart.Series {
			for _, p := range s.Points {
				figures = append(figures, p.Y)
			}
		}
	}
	for i := range charts {
		charts[i].X, charts[i].Y = x, plot.Axis{Label: figureLabel, Ticks: plot.Around(figures)}
	}
	return charts
}
