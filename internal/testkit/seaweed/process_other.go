//go:build !linux

package seaweed

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
