package testkit

import (
	"syscall"
	"testing"
)

// Under runs do with a lower limit on one of the process's resources.
func Under(t testing.TB, resource int, limit uint64, do func() error) error {
	t.Helper()
	var usual syscall.Rlimit
	Must(t, syscall.Getrlimit(resource, &usual))
	Must(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
	defer func() { Must(t, syscall.Setrlimit(resource, &usual)) }()
	return do()
}
