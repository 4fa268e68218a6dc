package benchkit

import (
	"slices"
	"time"
)

// Median returns the middle of at least one value, or the mean of the middle two.
func Median[T ~int64 | ~float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Milliseconds keeps the fraction that [time.Duration.Milliseconds] drops.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// MedianOf returns the median of a figure over at least one item.
func MedianOf[T any](items []T, figure func(T) float64) float64 {
	figures := make([]float64, len(items))
	for i, item := range items {
		figures[i] = figure(item)
	}
	return Median(figures)
}
