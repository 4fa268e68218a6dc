//go:build !linux

// Command limits measures what a Linux machine allows between two processes.
package main

import "log"

func main() { log.Fatal("limits measures Linux's system calls, and runs only there") }
