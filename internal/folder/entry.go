// Package folder says what "ferry serve" and "ferry pull" need of the place that holds the files.
//
// Package server offers a [Source] to readers, and package client copies it to a [Destination].
// They speak package protocol. Package disk implements both ends for a file system, and package
// bucket for S3.
package folder

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Limits on a manifest.
const (
	MaxEntries   = 1 << 24
	MaxPath      = 4096
	MaxPathBytes = 1 << 30 // of all paths and reasons together
	MaxBytes     = 1 << 62 // of all files together
)

// ErrTooLarge is a tree past the limits on entries and paths.
var ErrTooLarge = fmt.Errorf("the folder has more than %d entries, or more than %d bytes of paths", MaxEntries, MaxPathBytes)

// The names that a pull into a folder needs at the top, for its staged files and its lock.
const (
	PartialName = ".ferry-partial"
	LockName    = PartialName + ".lock"
)

// IsReserved says whether a path is one of those names, which no source may list as a file or folder.
func IsReserved(path string) bool {
	return strings.EqualFold(path, PartialName) || strings.EqualFold(path, LockName)
}

// Kind is what an entry stands for.
type Kind uint8

// The kinds.
const (
	File Kind = iota + 1
	Folder
	// Omitted is something in the source that can't be copied.
	Omitted
)

// An Entry is one line of a [Manifest].
type Entry struct {
	// Path leads from the top, with slashes. Its names are any bytes but slash and zero.
	Path string
	Kind Kind
	// Mode holds the permissions, and a folder's sticky bit.
	Mode fs.FileMode
	Size int64
	// Reason says why the entry is omitted.
	Reason string
	// Version lets the source notice that a file has changed. It isn't sent.
	Version string
}

// Split returns the path of the entry's folder, which is "." at the top, and the entry's name.
func (e *Entry) Split() (parent, name string) {
	slash := strings.LastIndexByte(e.Path, '/')
	if slash < 0 {
		return ".", e.Path
	}
	return e.Path[:slash], e.Path[slash+1:]
}

// Join returns the path of a name in a folder.
func Join(parent, name string) string {
	if parent == "." {
		return name
	}
	return parent + "/" + name
}

// A Manifest lists a tree. The first entry is the top folder, ".". Each folder is followed by its
// contents, in the byte order of their names.
type Manifest []Entry

// Totals counts the files and their bytes.
func (m Manifest) Totals() (files, bytes int64) {
	for i := range m {
		if m[i].Kind == File {
			files++
			bytes += m[i].Size
		}
	}
	return files, bytes
}

// Find returns the index of the entry at a path below the top.
func (m Manifest) Find(path string) (int, bool) {
	i, found := slices.BinarySearchFunc(m[1:], path, func(e Entry, path string) int { return ComparePaths(e.Path, path) })
	return i + 1, found
}

// ComparePaths orders paths as a manifest does, where "a/z" comes before "a.txt".
func ComparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}
