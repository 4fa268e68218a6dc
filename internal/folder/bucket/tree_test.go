package bucket

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
	"github.com/ferry/ferry/internal/testkit"
)

// Keys are any text, and a manifest holds only paths that stay inside a folder.
func TestEveryKeyIsServedOrNamedAsOmitted(t *testing.T) {
	names := []string{"a", "a", "b", "", ".", "..", "a%2F", "\x00", ".ferry-partial", strings.Repeat("n", maxName+1)}
	random := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		tree, keys := newTree(), map[string]bool{}
		for range 1 + random.IntN(8) {
			path := make([]string, 1+random.IntN(3))
			for i := range path {
				path[i] = names[random.IntN(len(names))]
			}
			keys[strings.Join(path, "/")] = true
		}
		for key := range keys {
			testkit.Must(t, tree.add(version{path: key, size: 1}))
		}
		manifest := tree.manifest()
		var puller protocol.Assembler
		for page := range protocol.Pages(manifest) {
			if err := puller.Add(page); err != nil {
				t.Fatalf("keys %#v: %v", keys, err)
			}
		}
		accounted := 0
		for _, entry := range manifest {
			if entry.Kind == folder.Omitted || entry.Kind == folder.File && keys[entry.Path] {
				accounted++
			}
		}
		if accounted != len(keys) {
			t.Fatalf("keys %#v gave %+v", keys, manifest)
		}
	}
}
