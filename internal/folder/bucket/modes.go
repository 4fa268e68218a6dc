package bucket

import (
	"fmt"

	"github.com/ferry/ferry/internal/folder"
)

// Objects have no modes, so these are served.
const (
	fileMode   = 0o644
	folderMode = 0o755
)

// LostModes returns a line about the modes that won't come back from a bucket, or nothing.
func LostModes(manifest folder.Manifest) string {
	var first *folder.Entry
	lost := 0
	for i := 1; i < len(manifest); i++ {
		entry := &manifest[i]
		if entry.Kind == folder.File && entry.Mode != fileMode || entry.Kind == folder.Folder && entry.Mode != folderMode {
			if lost++; first == nil {
				first = entry
			}
		}
	}
	if first == nil {
		return ""
	}
	which := fmt.Sprintf("%q (%#o)", first.Path, first.Mode.Perm())
	if lost > 1 {
		which += fmt.Sprintf(" and %d more", lost-1)
	}
	return fmt.Sprintf("a bucket keeps no modes: %s will come back as %#o, or %#o for a folder", which, fileMode, folderMode)
}
