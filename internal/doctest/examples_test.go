//go:build linux

package doctest

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

var (
	place = regexp.MustCompile(`//block \S+ \d+`)
	// publicPort gives way to a free one on loopback.
	publicPort = regexp.MustCompile(`Listen: ":\d+"`)
)

func TestTheGoExamplesWork(t *testing.T) {
	t.Parallel()
	unplaced := map[string]block{}
	for _, page := range files(t, ".md") {
		for i, b := range blocks(t, page, "go") {
			unplaced[fmt.Sprint("//block ", page, " ", i+1)] = b
		}
	}
	frames, err := filepath.Glob("testdata/*/*.go")
	testkit.Must(t, err)
	scratch, filled := t.TempDir(), map[string]string{}
	for i, frame := range frames {
		source := place.ReplaceAllStringFunc(read(t, "internal/doctest/"+frame), func(mark string) string {
			b, ok := unplaced[mark]
			if !ok {
				t.Fatalf("%s has %q, and there is no such block left", frame, mark)
			}
			delete(unplaced, mark)
			return checked(t, b)
		})
		filled[frame] = filepath.Join(scratch, fmt.Sprint(i))
		testkit.Must(t, os.WriteFile(filled[frame], []byte(source), 0o600))
	}
	if len(unplaced) > 0 {
		t.Fatalf("testdata lacks the lines %q", slices.Sorted(maps.Keys(unplaced)))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": filled})
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(scratch, "overlay"), overlay, 0o600))
	test := exec.Command("go", "test", "-count=1", "-timeout=2m", "-overlay", filepath.Join(scratch, "overlay"), "./testdata/run", "./testdata/compile")
	if output, err := test.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// checked passes what each of a block's assignments has set to the frame's check, which uses the variables and
// fails on an error. A last result that the block drops is taken for one.
func checked(t *testing.T, b block) string {
	const head = "package p; func _() {"
	text := publicPort.ReplaceAllString(b.code, `Listen: "127.0.0.1:0"`)
	file, err := parser.ParseFile(token.NewFileSet(), b.page, head+text+"}", 0)
	testkit.Must(t, err)
	offset := func(p token.Pos) int { return int(p-file.FileStart) - len(head) }
	for _, statement := range slices.Backward(file.Decls[0].(*ast.FuncDecl).Body.List) {
		assignment, ok := statement.(*ast.AssignStmt)
		if !ok {
			continue
		}
		start, operator, end := offset(assignment.Pos()), offset(assignment.TokPos), offset(assignment.End())
		names := strings.TrimSpace(text[start:operator])
		if others, dropped := strings.CutSuffix(names, ", _"); dropped {
			names = others + ", err"
		}
		text = fmt.Sprintf("%s%s %s; check(%s)%s", text[:start], names, text[operator:end], strings.TrimPrefix(names, "_, "), text[end:])
	}
	return fmt.Sprintf("\n//line %s:%d\n%s", b.page, b.line, text)
}
