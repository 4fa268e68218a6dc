//go:build !linux

package netns

import (
	"context"
	"errors"
	"io"
	"syscall"
)

var errNeedsLinux = errors.New("network namespaces need Linux")

// DiesWithParent asks for nothing here.
func DiesWithParent() *syscall.SysProcAttr { return nil }

// Rerun fails here.
func Rerun(context.Context, []string, io.Writer) error { return errNeedsLinux }

// RaiseLoopback fails here.
func RaiseLoopback() error { return errNeedsLinux }
