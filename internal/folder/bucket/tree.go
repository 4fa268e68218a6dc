package bucket

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/folder"
)

// A tree makes a manifest of keys. Each key becomes a file or a folder, or is named as omitted.
type tree struct {
	files, omitted []folder.Entry
	folders        map[string]bool
	pathBytes      int
}

func newTree() *tree { return &tree{folders: map[string]bool{}} }

func (t *tree) add(found version) error {
	path, isMarker := strings.CutSuffix(found.path, "/")
	fault := faultOf(path)
	switch {
	case found.path == "" && found.size == 0: // the top folder's marker
	case found.path == "" || (isMarker && found.size > 0):
		t.omit(found.path, "ends in a slash, but holds data")
	case fault != "":
		t.omit(found.path, fault)
	case isMarker:
		t.addFolder(path)
	default:
		file := folder.Entry{Path: path, Kind: folder.File, Mode: fileMode, Size: found.size, Version: found.etag}
		t.files, t.pathBytes = append(t.files, file), t.pathBytes+len(path)
		parent, _ := file.Split()
		t.addFolder(parent)
	}
	if len(t.files)+len(t.omitted)+len(t.folders) >= folder.MaxEntries || t.pathBytes > folder.MaxPathBytes {
		return folder.ErrTooLarge
	}
	return nil
}

func (t *tree) addFolder(path string) {
	for path != "." && !t.folders[path] {
		t.folders[path], t.pathBytes = true, t.pathBytes+len(path)
		path, _ = (&folder.Entry{Path: path}).Split()
	}
}

// omit lists a key at the top under an escaped name, since a manifest holds only valid paths.
func (t *tree) omit(path, fault string) {
	entry := folder.Entry{Path: url.PathEscape(path), Kind: folder.Omitted, Reason: fmt.Sprintf("the key %q %s", path, fault)}
	t.omitted, t.pathBytes = append(t.omitted, entry), t.pathBytes+len(entry.Path)+len(entry.Reason)
}

// manifest uses the tree up.
func (t *tree) manifest() folder.Manifest {
	entries := slices.DeleteFunc(t.files, func(file folder.Entry) bool {
		if t.folders[file.Path] {
			t.omit(file.Path, "is also the folder of other keys")
		}
		return t.folders[file.Path]
	})
	for path := range t.folders {
		entries = append(entries, folder.Entry{Path: path, Kind: folder.Folder, Mode: folderMode})
	}
	t.makeOmittedUnique(entries)
	entries = append(entries, t.omitted...)
	slices.SortFunc(entries, func(a, b folder.Entry) int { return folder.ComparePaths(a.Path, b.Path) })
	return slices.Insert(entries, 0, folder.Entry{Path: ".", Kind: folder.Folder, Mode: folderMode})
}

func (t *tree) makeOmittedUnique(others []folder.Entry) {
	if len(t.omitted) == 0 {
		return
	}
	taken := map[string]bool{"": true, ".": true, "..": true}
	for i := range others {
		if !strings.Contains(others[i].Path, "/") {
			taken[others[i].Path] = true
		}
	}
	for i := range t.omitted {
		name := &t.omitted[i].Path
		for taken[*name] {
			*name += "~"
		}
		taken[*name] = true
	}
}
