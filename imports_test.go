package ferry_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheLibraryNeedsOnlyTheStandardLibraryAndXSys(t *testing.T) {
	const module = "github.com/ferry/ferry"
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module)
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
		modules, err := list.Output()
		must(t, err)
		if !strings.Contains(string(modules), module) {
			t.Fatalf("go list printed %q", modules)
		}
		for path := range strings.FieldsSeq(string(modules)) {
			if path != module && path != "golang.org/x/sys" {
				t.Errorf("on %s package ferry depends on %s", system, path)
			}
		}
	}
}
