package bucket

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
)

// A Destination writes one pull below a prefix. Each object appears, whole, as soon as its last part
// has been checked, so that the next pull finds it there.
type Destination struct {
	*place
	agent *ferry.Agent
	// lifetime bounds the writes, each of which outlasts a call of Store.
	lifetime context.Context
	stop     context.CancelFunc
	writes   sync.WaitGroup

	// Set by Begin.
	manifest folder.Manifest
	items    []item // one for each entry

	mu      sync.Mutex
	uploads map[int]*upload // the unfinished ones, by entry
}

// An item is what the destination knows of an entry's object.
type item struct {
	// old is the ETag of an object of the right size that was there at the start.
	old string
	// differs says that the old object can't stay, so that reading more of it is useless.
	differs atomic.Bool
	// written is the ETag of the object that this pull made.
	written string
}

// NewDestination takes s3://bucket/prefix, and sends nothing there until Begin.
func NewDestination(ctx context.Context, agent *ferry.Agent, url string) (*Destination, error) {
	place, err := openPlace(ctx, url)
	if err != nil {
		return nil, err
	}
	d := &Destination{place: place, agent: agent, uploads: map[int]*upload{}}
	d.lifetime, d.stop = context.WithCancel(ctx)
	if err := checkPrefix(d.prefix); err != nil {
		return nil, errors.Join(d.describe("pull into", "", err), d.Close())
	}
	return d, nil
}

// objectOf returns the path of the object that stands for an entry. Of the folders only the empty
// ones have one: a marker, which is empty and ends in a slash.
func (d *Destination) objectOf(i int) (path string, has bool) {
	entry := &d.manifest[i]
	if entry.Kind != folder.Folder {
		return entry.Path, entry.Kind == folder.File
	}
	if i > 0 {
		path = entry.Path + "/"
	}
	for j := i + 1; j < len(d.manifest) && strings.HasPrefix(d.manifest[j].Path, path); j++ {
		if d.manifest[j].Kind != folder.Omitted {
			return path, false
		}
	}
	return path, d.prefix+path != ""
}

// Begin implements [folder.Destination].
func (d *Destination) Begin(ctx context.Context, manifest folder.Manifest) error {
	d.manifest, d.items = manifest, make([]item, len(manifest))
	for i := range manifest {
		if path, has := d.objectOf(i); has {
			if err := checkObject(d.prefix+path, manifest[i].Size); err != nil {
				return d.describe("create", path, err)
			}
		}
	}
	for found, err := range d.objects(ctx, fullPage) {
		if err != nil {
			return d.describe("pull into", "", err)
		}
		if err := d.inspect(found); err != nil {
			return err
		}
	}
	if d.isObject(ctx) {
		return d.describe("pull into", "", errors.New("it is an object, not a prefix"))
	}
	return nil
}

// inspect notes an object that may be right already. It refuses one that would make a key both a
// file and a folder, which some servers can't hold and no pull could copy out again.
func (d *Destination) inspect(found version) error {
	if i, listed := d.manifest.Find(found.path); listed && d.manifest[i].Kind == folder.Folder {
		return d.describe("create", found.path+"/", fmt.Errorf("the object %q is in the way", d.url(found.path)))
	}
	for end := range len(found.path) {
		if found.path[end] != '/' {
			continue
		}
		if i, listed := d.manifest.Find(found.path[:end]); !listed {
			break
		} else if d.manifest[i].Kind == folder.File {
			return d.describe("create", found.path[:end], fmt.Errorf("the object %q is in the way", d.url(found.path)))
		}
	}
	if i, ok := d.entryOf(found); ok {
		d.items[i].old = found.etag
	}
	return nil
}

// entryOf finds the file or folder that an object could stand for, by its key and size.
func (d *Destination) entryOf(found version) (int, bool) {
	if found.path == "" {
		return 0, found.size == 0
	}
	path, isMarker := strings.CutSuffix(found.path, "/")
	kind := folder.File
	if isMarker {
		kind = folder.Folder
	}
	i, listed := d.manifest.Find(path)
	return i, listed && d.manifest[i].Kind == kind && d.manifest[i].Size == found.size
}
