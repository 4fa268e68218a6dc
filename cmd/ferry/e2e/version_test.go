//go:build linux

package e2e

import (
	"debug/buildinfo"
	"fmt"
	"runtime"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

func TestTheVersionIsTheBuilds(t *testing.T) {
	build, err := buildinfo.ReadFile(binary)
	testkit.Must(t, err)
	want := fmt.Sprintf("ferry %s %s linux/%s\n", build.Main.Version, build.GoVersion, runtime.GOARCH)
	for _, word := range []string{"version", "--version"} {
		p := command(t, word)
		if p.succeeds(); p.stdout.String() != want {
			t.Errorf("ferry %s printed %q, want %q", word, &p.stdout, want)
		}
	}
	command(t, "version", "please").fails("please")
}
