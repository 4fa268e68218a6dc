package plot

import (
	"math"
	"slices"
	"strconv"
)

// An Axis is logarithmic, and runs from its first tick to its last.
type Axis struct {
	Label string
	// Ticks are positive and ascend.
	Ticks []float64
	// Format prints a tick, in place of its number.
	Format func(float64) string
}

// Around returns ticks at 1, 3, 10 and so on, or only at powers of ten if they would crowd, which
// enclose the positive values.
func Around(values []float64) []float64 {
	least, greatest := slices.Min(values), slices.Max(values)
	steps := []float64{1, 3}
	if greatest/least > 1e4 {
		steps = steps[:1]
	}
	var ticks []float64
	for exponent := int(math.Floor(math.Log10(least))); ; exponent++ {
		for _, step := range steps {
			tick := step * math.Pow10(exponent)
			if tick <= least {
				ticks = nil
			}
			if ticks = append(ticks, tick); tick > greatest {
				return ticks
			}
		}
	}
}

// along returns a value's place, from 0 to 1. One beyond the axis lies at its end.
func (a Axis) along(value float64) float64 {
	first, last := a.Ticks[0], a.Ticks[len(a.Ticks)-1]
	if first == last {
		return 0.5
	}
	return min(max(math.Log(value/first)/math.Log(last/first), 0), 1)
}

func (a Axis) text(tick float64) string {
	if a.Format != nil {
		return a.Format(tick)
	}
	return strconv.FormatFloat(tick, 'f', -1, 32)
}
