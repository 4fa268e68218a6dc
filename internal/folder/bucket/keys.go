package bucket

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

const (
	maxKey    = 1024
	maxObject = 5 << 40
	// maxName is the longest name that common file systems take.
	maxName = 255
)

// faultOf says why a key can't be a path, or nothing if it can.
func faultOf(path string) string {
	if top, _, _ := strings.Cut(path, "/"); folder.IsReserved(top) {
		return "has a name that is kept for an unfinished pull"
	}
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case name == "":
			return "has an empty name before a slash"
		case name == "." || name == "..":
			return fmt.Sprintf("has %q as a name", name)
		case strings.Contains(name, "\x00"):
			return "has a zero byte"
		case len(name) > maxName:
			return fmt.Sprintf("has a name of more than %d bytes", maxName)
		}
	}
	return ""
}

// checkPrefix refuses what some servers would take for another prefix, and others not.
func checkPrefix(prefix string) error {
	if fault := faultOf(strings.TrimSuffix(prefix, "/")); prefix != "" && fault != "" {
		return errors.New("the prefix " + fault)
	}
	return nil
}

// checkObject says why a file can't be stored at a key.
func checkObject(key string, size int64) error {
	switch {
	case !utf8.ValidString(key):
		return errors.New("a key must be UTF-8")
	case len(key) > maxKey:
		return fmt.Errorf("a key has at most %d bytes", maxKey)
	case size > maxObject:
		return errors.New("an object has at most 5 TiB")
	case slices.Contains(strings.Split(strings.ReplaceAll(key, `\`, "/"), "/"), ".."):
		return errors.New(`some servers take a backslash for a slash, and the ".." would lead out of the prefix`)
	case size > protocol.SlotSize && isEscaped(key):
		return errors.New(`the key of a file over 4 MiB can't have a control character or "../"`)
	}
	return nil
}

// isEscaped says whether package s3blob would store an object under another key.
func isEscaped(key string) bool {
	return strings.Contains(key, "../") || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' })
}
