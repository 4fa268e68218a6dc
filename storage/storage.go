// Package storage holds what its subpackages, file and object, have in common.
package storage

// Info is the answer about one file or object, out of a batch.
type Info struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Exists is false, with no Err, if there is no such file or object.
	Exists bool
	// Size is in bytes.
	Size int64
	// Err says why there is no answer about this one.
	Err error
}
