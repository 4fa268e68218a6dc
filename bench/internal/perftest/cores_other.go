//go:build !linux

package perftest

import "errors"

func twoCores() ([]int, error) { return nil, errors.New("ucx_perftest is run on Linux only") }
