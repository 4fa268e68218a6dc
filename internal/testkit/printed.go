package testkit

import (
	"os"
	"path/filepath"
	"testing"
)

// WantPrinted runs an example that has no Output comment, since it needs something set up first.
func WantPrinted(t testing.TB, example func(), want string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	Must(t, err)
	defer output.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = output
	example()
	got, err := os.ReadFile(output.Name())
	if Must(t, err); string(got) != want {
		t.Errorf("the example printed %q, want %q", got, want)
	}
}
