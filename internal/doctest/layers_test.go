package doctest

import (
	"cmp"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

const module = "github.com/ferry/ferry"

// outside are the packages that may import any other, and that none of the table's may import.
var outside = regexp.MustCompile(`^(bench|examples|scripts|internal/(testkit|chaos|conformance|\w+test))(/|$)`)

// It parses, where go list would see only one system's files.
func TestImportsPointDownTheArchitecturesTable(t *testing.T) {
	_, table, _ := strings.Cut(prose(t, "docs/architecture.md"), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := firstColumn(t, table)
	rowOf := func(folder string) int {
		return slices.IndexFunc(rows, func(row []string) bool {
			return slices.ContainsFunc(row, func(name string) bool {
				parent, whole := strings.CutSuffix(name, "/...")
				return folder == parent || whole && strings.HasPrefix(folder, parent+"/")
			})
		})
	}
	for _, name := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || outside.MatchString(path.Dir(name)) {
			continue
		}
		own := rowOf(packageName(path.Dir(name)))
		if own < 0 {
			t.Errorf("the table has no row for %s", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		testkit.Must(t, err)
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if ours && rowOf(packageName(imported)) < own {
				t.Errorf("%s imports %s, which is neither in its row nor below it", name, spec.Path.Value)
			}
		}
	}
}

// packageName is the table's for a folder of the module.
func packageName(folder string) string { return cmp.Or(strings.TrimLeft(folder, "./"), "ferry") }
