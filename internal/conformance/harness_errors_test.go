//go:build linux

package conformance

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

// details returns the struct behind an error of this process.
func details(t testing.TB, err error) *ferry.Error {
	t.Helper()
	detailed, ok := errors.AsType[*ferry.Error](err)
	if !ok {
		t.Fatalf("%v is no *ferry.Error", err)
	}
	return detailed
}

func wantBlock(t testing.TB, err error, block int64) {
	t.Helper()
	if got := details(t, err).Block; got != block {
		t.Fatalf("%v: blames block %d, want %d", err, got, block)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func wantEither(t testing.TB, err, one, other error) {
	t.Helper()
	if !errors.Is(err, one) && !errors.Is(err, other) {
		t.Fatalf("got error %v, want %v or %v", err, one, other)
	}
}
