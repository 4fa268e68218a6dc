package protocol

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferry/ferry/internal/folder"
)

// An Assembler joins pages into a manifest, and trusts none of them. In what it accepts, every
// path is a plain name inside a folder listed before it, and no path occurs twice.
type Assembler struct {
	manifest folder.Manifest
	// open leads from the top to the folder of the latest entry.
	open                          []openFolder
	entries, pathBytes, fileBytes int64
}

type openFolder struct{ path, latestName string }

// Add takes the next page.
func (a *Assembler) Add(page Page) error {
	for i := range page {
		if err := a.add(&page[i]); err != nil {
			return fmt.Errorf("the server's manifest is refused at %.200q: %w", page[i].Path, err)
		}
	}
	a.manifest = append(a.manifest, page...)
	return nil
}

// Manifest returns what the pages have made.
func (a *Assembler) Manifest() (folder.Manifest, error) {
	if len(a.manifest) == 0 {
		return nil, errors.New("the server's manifest is empty")
	}
	return a.manifest, nil
}

func (a *Assembler) add(entry *folder.Entry) error {
	a.pathBytes += int64(len(entry.Path) + len(entry.Reason))
	if a.entries++; a.entries > folder.MaxEntries || a.pathBytes > folder.MaxPathBytes || entry.Size > folder.MaxBytes-a.fileBytes {
		return errors.New("the tree is too large")
	}
	a.fileBytes += entry.Size
	if a.entries == 1 {
		if entry.Path != "." || entry.Kind != folder.Folder {
			return errors.New("the top folder must come first")
		}
	} else if err := a.place(entry); err != nil {
		return err
	}
	if entry.Kind == folder.Folder {
		a.open = append(a.open, openFolder{path: entry.Path})
	}
	return nil
}

func (a *Assembler) place(entry *folder.Entry) error {
	parent, name := entry.Split()
	if name == "" || name == "." || name == ".." || strings.ContainsRune(name, 0) || strings.HasPrefix(entry.Path, "./") {
		return errors.New("not a plain name")
	}
	// An omitted path is only shown, and its length may be the very reason.
	if len(entry.Path) > folder.MaxPath && entry.Kind != folder.Omitted {
		return fmt.Errorf("the path is longer than %d bytes", folder.MaxPath)
	}
	depth := len(a.open) - 1
	for depth >= 0 && a.open[depth].path != parent {
		depth--
	}
	if depth < 0 {
		return errors.New("not inside a listed folder")
	}
	if name <= a.open[depth].latestName {
		return errors.New("repeated or out of order")
	}
	a.open = a.open[:depth+1]
	a.open[depth].latestName = name
	return nil
}
