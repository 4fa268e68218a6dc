//go:build !linux

package main

import "syscall"

func settle() {}

func diesWithParent() *syscall.SysProcAttr { return nil }
