//go:build !amd64

package sys

// Relax is a hint that this processor does without.
func Relax() {}
