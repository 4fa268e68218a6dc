package sys

import (
	"os"
	"path/filepath"
	"strings"
)

// Attribute reads a small file of /proc or /sys. It is empty on any error, since a container may lack or hide any of them.
func Attribute(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}
