package protocol

import (
	"io/fs"
	"iter"

	"github.com/ferry/ferry/internal/folder"
)

const (
	maxPageEntries = 4096
	pageBytes      = 256 << 10
	stickyBit      = 0o1000
)

// A Page is some of a manifest's entries. Its paths are unchecked until an [Assembler] takes it.
type Page []folder.Entry

// Pages cuts a manifest into pages that each fit a notification.
func Pages(manifest folder.Manifest) iter.Seq[Page] {
	return func(yield func(Page) bool) {
		for len(manifest) > 0 {
			count := 0
			for bytes := 0; count < min(len(manifest), maxPageEntries) && bytes < pageBytes; count++ {
				bytes += len(manifest[count].Path) + len(manifest[count].Reason)
			}
			if !yield(Page(manifest[:count])) {
				return
			}
			manifest = manifest[count:]
		}
	}
}

func (p Page) encode(e *encoder) {
	e.number(kindPage)
	e.number(int64(len(p)))
	for i := range p {
		entry := &p[i]
		e.number(int64(entry.Kind))
		e.text(entry.Path)
		switch entry.Kind {
		case folder.File:
			e.number(int64(entry.Mode.Perm()))
			e.number(entry.Size)
		case folder.Folder:
			mode := int64(entry.Mode.Perm())
			if entry.Mode&fs.ModeSticky != 0 {
				mode |= stickyBit
			}
			e.number(mode)
		case folder.Omitted:
			e.text(entry.Reason)
		}
	}
}

// page has no way to say setuid or setgid, so no server can ask for them.
func (d *decoder) page() Page {
	p := make(Page, d.number("count of entries", maxPageEntries))
	for i := range p {
		entry := &p[i]
		entry.Kind = folder.Kind(d.number("kind of entry", 127))
		entry.Path = d.text("path")
		switch entry.Kind {
		case folder.File:
			entry.Mode = fs.FileMode(d.number("mode", 0o777))
			entry.Size = d.number("size", folder.MaxBytes)
		case folder.Folder:
			mode := d.number("mode", stickyBit|0o777)
			if entry.Mode = fs.FileMode(mode).Perm(); mode&stickyBit != 0 {
				entry.Mode |= fs.ModeSticky
			}
		case folder.Omitted:
			entry.Reason = d.text("reason")
		default:
			d.fail("unknown kind of entry %d", entry.Kind)
		}
	}
	return p
}
