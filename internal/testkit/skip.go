package testkit

import (
	"os"
	"testing"
)

// Lacks skips a test for which this machine lacks something. With CI=true it fails instead, so that
// no test goes unrun without notice.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this machine lacks %s, which CI must have", what)
	}
	t.Skipf("this machine lacks %s", what)
}
