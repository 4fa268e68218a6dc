//go:build !race

package sys

// Publish and Observe do something only under the race detector.
func Publish() {}
func Observe() {}
