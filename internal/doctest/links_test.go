package doctest

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors are named as GitHub names them.
func anchors(t *testing.T, page string) (names []string) {
	for _, title := range captures(heading, prose(t, page)) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, target := range captures(link, prose(t, page)) {
			if strings.Contains(target, "://") {
				continue
			}
			relative, anchor, _ := strings.Cut(target, "#")
			file := page
			if relative != "" {
				file = path.Join(path.Dir(page), relative)
			}
			if _, err := fs.Stat(repository, file); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, target)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	targets := captures(link, prose(t, "README.md"))
	for _, page := range files(t, ".md") {
		if path.Dir(page) == "docs" && !slices.Contains(targets, page) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
