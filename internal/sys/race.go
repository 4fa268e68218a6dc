//go:build race

package sys

import "sync/atomic"

// order is global since two agents of one process share nothing else that the detector can see.
var order atomic.Uint64

// Publish tells the race detector that all so far comes before a later Observe. It sees no ordering
// in mapped memory or raw sockets, and would blame correct programs.
func Publish() { order.Add(1) }

// Observe is the other half of Publish.
func Observe() { order.Load() }
