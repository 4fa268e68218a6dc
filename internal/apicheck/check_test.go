package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ferry/ferry/internal/testkit"
)

const library = `package boat

import "example.com/boat/internal/hull"

const Decks uint8 = 2

type Cargo interface{ Weight() int }

type Boat struct {
	_ struct{}
	crew
	// Name is on the bow.
	Name string
	hull hull.Hull
}

type crew struct{}

func (*crew) Row(strokes int) error { return nil }

func Sink() {}
`

func TestOnlyAdditionsCanBeRecorded(t *testing.T) {
	recorded := t.TempDir()
	testkit.Must(t, os.CopyFS(recorded, fstest.MapFS{
		"go.mod":                {Data: []byte("module example.com/boat\n")},
		"internal/hull/hull.go": {Data: []byte("package hull\ntype Hull int\n")},
		"boat.go":               {Data: []byte(library)},
	}))
	testkit.Must(t, check(recorded, true))

	for name, c := range map[string]struct {
		old, new, says string
		recordable     bool
	}{
		"a private change":     {"hull hull", "keel hull", "", true},
		"an added function":    {"func Sink", "func Sail() {}\nfunc Sink", "--record\n  Sail: added", true},
		"a renamed parameter":  {"strokes", "n", "--record", true},
		"a removed name":       {"func Sink", "func sink", "Sink: removed", false},
		"a changed signature":  {"strokes int", "strokes int64", "(*Boat).Row: changed", false},
		"a changed constant":   {"= 2", "= 3", "Decks: value changed", false},
		"a wider interface":    {"Weight() int", "Weight() int; Size() int", "Cargo.Size: added", false},
		"a sealed interface":   {"Weight() int", "Weight() int; seal()", "added unexported method", false},
		"no longer comparable": {"hull hull", "hull []hull", "comparable", false},
		"a leak":               {"Sink()", "Sink(hull.Hull)", "internal/hull leaks", false},
		"an unkeyed struct":    {"_ struct{}", "", "boat.Boat lacks", false},
		"a bare field":         {"// Name is on the bow.", "", "boat.Boat.Name has no doc", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			testkit.Must(t, os.CopyFS(root, os.DirFS(recorded)))
			changed := strings.Replace(library, c.old, c.new, 1)
			testkit.Must(t, os.WriteFile(filepath.Join(root, "boat.go"), []byte(changed), 0o666))
			if err := check(root, false); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			for _, record := range []bool{true, false} {
				if err := check(root, record); (err == nil) != c.recordable {
					t.Errorf("with record %t: %v", record, err)
				}
			}
		})
	}
}
