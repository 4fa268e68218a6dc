package doctest

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var literal = regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"`)

func TestTroubleshootingQuotesTheSource(t *testing.T) {
	var texts []string
	for _, name := range files(t, ".go", ".c") {
		if !strings.HasSuffix(name, "_test.go") {
			texts = append(texts, captures(literal, read(t, name))...)
		}
	}
	messages, _, _ := strings.Cut(prose(t, "docs/troubleshooting.md"), "## No message")
	for _, message := range slices.Concat(firstColumn(t, messages)...) {
		pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(message), "…", "%.+"))
		if !slices.ContainsFunc(texts, pattern.MatchString) {
			t.Errorf("no string in the source has %q", message)
		}
	}
}
