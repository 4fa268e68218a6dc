package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

const root = "../.."

var repository = os.DirFS(root)

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(repository, name)
	testkit.Must(t, err)
	return string(content)
}

// files lists the repository's files that end in any of the suffixes, without what tools have left there.
func files(t *testing.T, suffixes ...string) (names []string) {
	t.Helper()
	testkit.Must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			_, noEnvironment := fs.Stat(repository, path.Join(name, "pyvenv.cfg"))
			if entry.Name()[0] == '.' || name == "build" || entry.Name() == "testdata" || noEnvironment == nil {
				return fs.SkipDir
			}
		}
		for _, suffix := range suffixes {
			if strings.HasSuffix(name, suffix) {
				names = append(names, name)
			}
		}
		return nil
	}))
	if len(names) == 0 {
		t.Fatalf("no file ends in %q", suffixes)
	}
	return names
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// A block is fenced code, which starts at that line of its page.
type block struct {
	page, code string
	line       int
}

func blocks(t *testing.T, page, language string) (found []block) {
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		if text[at[2]:at[3]] == language {
			found = append(found, block{page, text[at[4]:at[5]], 1 + strings.Count(text[:at[4]], "\n")})
		}
	}
	return found
}

func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

// firstColumn gives, for each row of the text's tables that starts with code, the code in its first cell.
func firstColumn(t *testing.T, text string) (rows [][]string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "| `") {
			rows = append(rows, captures(code, strings.Split(line, "|")[1]))
		}
	}
	if len(rows) == 0 {
		t.Fatal("no row of a table starts with code")
	}
	return rows
}

var code = regexp.MustCompile("`([^`]+)`")

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
