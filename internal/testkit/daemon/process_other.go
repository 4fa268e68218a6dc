//go:build !linux

package daemon

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
