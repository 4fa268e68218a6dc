//go:build !linux

package main

import (
	"context"
	"errors"
	"os"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/storagebench"
)

var errNotLinux = errors.New("the cases on files need Linux")

func withMapping(context.Context, *ferry.Agent, *storagebench.Set, func(*ferry.Region) error) error {
	return errNotLinux
}

func hugeFile(int) (*os.File, error) { return nil, errNotLinux }

func settle() {}
