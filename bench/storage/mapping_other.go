//go:build !linux

package main

import (
	"context"
	"errors"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/storagebench"
)

func withMapping(context.Context, *ferry.Agent, *storagebench.Set, func(*ferry.Region) error) error {
	return errors.New("the cached cases need Linux")
}
