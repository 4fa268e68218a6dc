package main

import "syscall"

// settle keeps one turn's dirty pages from being written during the next.
func settle() { syscall.Sync() }
