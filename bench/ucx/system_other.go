//go:build !linux

package main

import (
	"context"
	"errors"
	"io"
	"syscall"
)

var errNeedsLinux = errors.New("ucx_perftest is run on Linux only; use -skip-ucx")

func inOwnNamespace() bool { return false }

func diesWithParent() *syscall.SysProcAttr { return nil }

func rerunInNamespace(context.Context, []string, io.Writer) error { return errNeedsLinux }

func raiseLoopback() error { return errNeedsLinux }

func twoCores() ([]int, error) { return nil, errNeedsLinux }
