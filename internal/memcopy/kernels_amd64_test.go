//go:build !purego

package memcopy

import "testing"

func TestTheOtherProcessorsKernelsCopyAlike(t *testing.T) {
	hasLongKernels = !hasLongKernels
	defer func() { hasLongKernels = !hasLongKernels }()
	TestEveryCopyMatchesThePlainOne(t)
}
