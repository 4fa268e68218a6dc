package disk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ferry/ferry/internal/folder"
)

// A keptRange is right in the file that is in place. It is copied to a staged file only if some
// other range turns out to differ.
type keptRange struct {
	offset int64
	length int
	sum    xxh3.Uint128
}

// A batch holds the folders that one call of Recall or Store has open.
type batch struct {
	*Destination
	inRoot, inPartial cursor
}

func (d *Destination) eachPart(ctx context.Context, parts []folder.Part, do func(*batch, *folder.Part) error) error {
	b := &batch{Destination: d, inRoot: cursor{root: d.root}, inPartial: cursor{root: d.partial, create: true}}
	defer b.inRoot.close()
	defer b.inPartial.close()
	for i := range parts {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := do(b, &parts[i]); err != nil {
			return describe("write", d.manifest[parts[i].File].Path, err)
		}
	}
	return nil
}

// Recall implements [folder.Destination]. What can't be read is not held, and so is fetched.
func (d *Destination) Recall(ctx context.Context, parts []folder.Part) error {
	return d.eachPart(ctx, parts, func(b *batch, part *folder.Part) error {
		it := &d.items[part.File]
		if it.basis == nil || part.Offset+int64(len(part.Data)) > it.basisSize {
			return nil
		}
		from := &b.inRoot
		if it.basis == d.partial {
			from = &b.inPartial
		}
		if f, err := from.openFile(&d.manifest[part.File], os.O_RDONLY); err == nil {
			_, err = f.ReadAt(part.Data, part.Offset)
			part.Held = err == nil
			f.Close()
		}
		return nil
	})
}

// Store implements [folder.Destination].
func (d *Destination) Store(ctx context.Context, parts []folder.Part) error {
	if err := d.stageFolders(ctx, parts[len(parts)-1].File); err != nil {
		return err
	}
	if err := d.eachPart(ctx, parts, func(b *batch, part *folder.Part) error { return b.store(ctx, part) }); err != nil {
		return err
	}
	return describe("sync", d.path, d.syncer.keepUp())
}

func (b *batch) store(ctx context.Context, part *folder.Part) error {
	entry, it := &b.manifest[part.File], &b.items[part.File]
	it.mu.Lock()
	defer it.mu.Unlock()
	if part.Held && it.basis == b.root {
		it.kept = append(it.kept, keptRange{part.Offset, len(part.Data), part.Sum})
	}
	if part.Held && it.stored+int64(len(part.Data)) < entry.Size {
		it.stored += int64(len(part.Data))
		return nil
	}
	if part.Held && !it.staged && it.reusable {
		it.kept = nil
		return nil
	}
	if !it.staged && !part.Held && !b.syncer.each && int64(len(part.Data)) == entry.Size && entry.Size < folder.LargePart {
		it.staged = true
		b.syncer.unsynced.Add(1)
		return b.inPartial.createWhole(entry, part.Data)
	}
	return b.stage(ctx, entry, it, part)
}

// stage writes a part unless it is held, and finishes the file after its last.
func (b *batch) stage(ctx context.Context, entry *folder.Entry, it *item, part *folder.Part) error {
	flag := os.O_WRONLY
	if !it.staged {
		// O_EXCL catches two names that the file system takes for one, as "a" and "A" can be.
		flag |= os.O_CREATE | os.O_EXCL
	}
	f, err := b.inPartial.openFile(entry, flag)
	if err != nil {
		return err
	}
	it.staged = true
	if !part.Held {
		err = b.writePart(f, it, part)
	}
	if it.stored += int64(len(part.Data)); err == nil && it.stored == entry.Size {
		err = b.finish(ctx, f, entry, it)
	}
	return cmp.Or(err, f.Close())
}

// finish makes a staged file ready to be renamed, once all of its parts are accounted for.
func (b *batch) finish(ctx context.Context, f *os.File, entry *folder.Entry, it *item) error {
	if len(it.kept) > 0 {
		if err := b.copyKept(ctx, f, entry, it.kept); err != nil {
			return err
		}
		it.kept = nil
	}
	if it.basis == b.partial && it.basisSize > entry.Size {
		if err := f.Truncate(entry.Size); err != nil {
			return err
		}
	}
	if err := f.Chmod(entry.Mode); err != nil {
		return err
	}
	return b.syncer.written(f)
}

// copyKept checks the ranges again, since anyone may have written to the file in the meantime.
func (b *batch) copyKept(ctx context.Context, to *os.File, entry *folder.Entry, kept []keptRange) error {
	from, err := b.inRoot.openFile(entry, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer from.Close()
	var data []byte
	for _, r := range kept {
		if err := ctx.Err(); err != nil {
			return err
		}
		data = slices.Grow(data[:0], r.length)[:r.length]
		if _, err := from.ReadAt(data, r.offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil || xxh3.Hash128(data) != r.sum {
			return errors.New("the old copy changed during the pull")
		}
		if err := write(to, data, r.offset); err != nil {
			return err
		}
	}
	return nil
}
