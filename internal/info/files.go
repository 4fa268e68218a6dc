package info

import (
	"os"
	"path/filepath"
	"strings"
)

// names is empty on any error, since a container may lack or hide any folder.
func names(folder ...string) (all []string) {
	entries, _ := os.ReadDir(filepath.Join(folder...))
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

// word returns one word of a text, counting from 0.
func word(text string, n int) string {
	if words := strings.Fields(text); n < len(words) {
		return words[n]
	}
	return ""
}

// after returns the word that follows a label at the start of a line.
func after(label, text string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+label)
	return word(rest, 0)
}

// selected returns the b of the kernel's "a [b] c".
func selected(choices string) string {
	_, rest, _ := strings.Cut(choices, "[")
	choice, _, _ := strings.Cut(rest, "]")
	return choice
}
