//go:build race || !amd64

package sys

import "sync/atomic"

// StoreRelease stores behind all earlier loads and stores.
func StoreRelease(word *atomic.Uint64, value uint64) { word.Store(value) }
