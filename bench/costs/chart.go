package main

import (
	"fmt"
	"time"

	"github.com/ferry/ferry/bench/internal/plot"
)

// Both axes span these times.
const shortest, longest = time.Microsecond, time.Second

var colours = []string{plot.Blue, plot.Orange, plot.Green, plot.Pink}

func timeAxis(label string) plot.Axis {
	axis := plot.Axis{Label: label, Format: func(tick float64) string { return time.Duration(tick).String() }}
	for d := shortest; d <= longest; d *= 10 {
		axis.Ticks = append(axis.Ticks, float64(d))
	}
	return axis
}

// goodEstimates outlines the band within the tolerance.
func goodEstimates() plot.Series {
	const first, last, over, under = float64(shortest), float64(longest), 1 + tolerance, 1 - tolerance
	return plot.Series{Name: fmt.Sprintf("within %v%%", 100*tolerance), Colour: plot.Grey, Style: plot.Area, Points: []plot.Point{
		{X: first, Y: first}, {X: first, Y: first * over}, {X: last / over, Y: last},
		{X: last, Y: last}, {X: last, Y: last * under}, {X: first / under, Y: first},
	}}
}

// chart has estimated against measured time.
func chart(results []result) plot.Chart {
	c := plot.Chart{Title: "Estimates", X: timeAxis("Measured (median)"), Y: timeAxis("Estimated"), Series: []plot.Series{goodEstimates()}}
	for i, route := range routes {
		dots := plot.Series{Name: route, Colour: colours[i], Style: plot.Dots}
		for _, r := range where(results, func(r result) bool { return r.route == route }) {
			dots.Points = append(dots.Points, plot.Point{X: float64(r.measured()), Y: float64(r.estimated.Duration)})
		}
		if len(dots.Points) > 0 {
			c.Series = append(c.Series, dots)
		}
	}
	return c
}
