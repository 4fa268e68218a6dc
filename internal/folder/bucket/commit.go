package bucket

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferry/ferry/internal/folder"
)

// Commit implements [folder.Destination]. The files are in place already.
func (d *Destination) Commit(ctx context.Context) error {
	if err := d.markEmptyFolders(ctx); err != nil {
		return err
	}
	return d.confirm(ctx)
}

func (d *Destination) markEmptyFolders(ctx context.Context) error {
	var unmarked []int
	for i := range d.manifest {
		if _, has := d.objectOf(i); has && d.manifest[i].Kind == folder.Folder && d.items[i].old == "" {
			unmarked = append(unmarked, i)
		}
	}
	return each(ctx, d.place, unmarked, func(ctx context.Context, i *int) error {
		path, _ := d.objectOf(*i)
		return d.describe("create", path, d.put(ctx, *i, path, nil))
	})
}

// confirm looks for every file's object in a new listing. A bucket has no lock to keep other
// writers out, and some servers accept a key but store it under another.
func (d *Destination) confirm(ctx context.Context) error {
	right := make([]bool, len(d.manifest))
	for found, err := range d.objects(ctx, fullPage) {
		if err != nil {
			return d.describe("check", "", err)
		}
		if i, ok := d.entryOf(found); ok {
			right[i] = found.etag == cmp.Or(d.items[i].written, d.items[i].old)
		}
	}
	for i := range d.manifest {
		if d.manifest[i].Kind == folder.File && !right[i] {
			return d.describe("confirm", d.manifest[i].Path,
				errors.New("it is not listed as it was stored: something else writes there, or the S3 server alters keys"))
		}
	}
	return nil
}

// Close implements [folder.Destination]. It aborts the unfinished uploads, since no later pull
// could check their parts, and fails if the server may still hold one.
func (d *Destination) Close() error {
	d.stop()
	d.writes.Wait()
	return d.location.Close()
}
