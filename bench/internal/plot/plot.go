// Package plot draws charts with logarithmic axes as SVG.
package plot

import (
	"fmt"
	"html"
	"strings"
)

// A chart's frame and margins, in pixels.
const (
	width, height = 380.0, 320.0
	left, top     = 70.0, 36.0
	right, bottom = left + width, top + height
	legendTop     = bottom + 64
	legendLine    = 18.0
)

// Colours are told apart by the colour-blind too.
const (
	Blue   = "#0072b2"
	Orange = "#e69f00"
	Green  = "#009e73"
	Pink   = "#cc79a7"
	Sky    = "#56b4e9"
	Grey   = "#ddd"
)

// A Point is in the units of its chart's axes.
type Point struct{ X, Y float64 }

// A Style is a way to draw points.
type Style int

// The styles.
const (
	Line Style = iota
	Dashes
	Dots
	// Area fills the shape that the points outline.
	Area
)

// A Series has one line in the legend.
type Series struct {
	Name, Colour string
	Style        Style
	Points       []Point
}

// A Chart draws its series in order, the last on top.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
}

type canvas struct{ strings.Builder }

func (c *canvas) draw(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(x, y float64, anchor, text string) {
	c.draw(`<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(text))
}

// SVG puts charts side by side.
func SVG(charts ...Chart) string {
	const pitch = right + 30
	legendLines := 0
	for _, chart := range charts {
		legendLines = max(legendLines, len(chart.Series))
	}
	var c canvas
	c.draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]v" height="%[2]v" viewBox="0 0 %[1]v %[2]v" font-family="sans-serif" font-size="13">`,
		pitch*float64(len(charts)), legendTop+legendLine*float64(legendLines))
	c.draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	for i, chart := range charts {
		c.draw(`<g transform="translate(%v)">`, pitch*float64(i))
		c.frame(chart)
		for line, s := range chart.Series {
			c.series(chart, s, legendTop+legendLine*float64(line))
		}
		c.draw(`</g>`)
	}
	c.draw(`</svg>`)
	return c.String()
}

func (c *canvas) frame(chart Chart) {
	c.draw(`<text x="%v" y="22" text-anchor="middle" font-weight="bold">%s</text>`, left+width/2, html.EscapeString(chart.Title))
	for _, tick := range chart.X.Ticks {
		x := left + width*chart.X.along(tick)
		c.draw(`<path d="M%.0f %vV%v" stroke="#ccc"/>`, x, top, bottom)
		c.text(x, bottom+18, "middle", chart.X.text(tick))
	}
	for _, tick := range chart.Y.Ticks {
		y := bottom - height*chart.Y.along(tick)
		c.draw(`<path d="M%v %.0fH%v" stroke="#ccc"/>`, left, y, right)
		c.text(left-8, y+4, "end", chart.Y.text(tick))
	}
	c.text(left+width/2, bottom+40, "middle", chart.X.Label)
	c.draw(`<text transform="translate(16 %v) rotate(-90)" text-anchor="middle">%s</text>`, top+height/2, html.EscapeString(chart.Y.Label))
}

// series draws the points, and their sample in the legend at that height.
func (c *canvas) series(chart Chart, s Series, legend float64) {
	var places []string
	for _, p := range s.Points {
		places = append(places, fmt.Sprintf("%.0f %.0f", left+width*chart.X.along(p.X), bottom-height*chart.Y.along(p.Y)))
	}
	outline := strings.Join(places, "L")
	// A dot is a line of no length, whose round ends show.
	dots := fmt.Sprintf(`<path d="M%sh.1M%v %vh.1" stroke="%s" stroke-linecap="round"`, strings.Join(places, "h.1M"), left+12, legend, s.Colour)
	line := fmt.Sprintf(`<path d="M%sM%v %vh24" stroke="%s" fill="none" stroke-width="2"`, outline, left, legend, s.Colour)
	switch s.Style {
	case Line:
		c.draw(`%s/>%s stroke-width="7"/>`, line, dots)
	case Dashes:
		c.draw(`%s stroke-dasharray="5 4"/>`, line)
	case Dots:
		c.draw(`%s stroke-width="4" opacity=".75"/>`, dots)
	case Area:
		c.draw(`<path d="M%szM%v %vh24v10h-24z" fill="%s"/>`, outline, left, legend-5, s.Colour)
	}
	c.text(left+32, legend+4, "start", s.Name)
}
