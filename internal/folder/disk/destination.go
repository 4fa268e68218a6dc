package disk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/folder"
)

// partialName is the folder, at the top of the destination, in which a pull stages its files. It
// is a stored format, described in docs/tool.md: each file lies at its own path below it, with each
// byte at its own offset, and any byte may be missing or wrong. Another layout needs another name.
const partialName = folder.PartialName

var errLocked = errors.New("another pull is writing there")

// A Destination writes one pull into a folder, and nowhere else: every folder is opened through an
// [os.Root].
type Destination struct {
	path string

	// Set by Begin.
	manifest      folder.Manifest
	items         []item // one for each entry
	root, partial *os.Root
	lock          io.Closer
	syncer        *syncer

	// staging guards stagedUpTo, the first entry that may be a folder yet to be made.
	staging    sync.Mutex
	stagedUpTo int
}

// An item is what the destination knows of an entry.
type item struct {
	// placed says that there is a file or folder at the entry's own path, with that mode.
	placed bool
	mode   fs.FileMode
	// reusable says that the placed file can stay if its bytes are right.
	reusable bool
	// basis holds the copy to recall from, of basisSize bytes. It is the root, the partial folder
	// or nil, and doesn't change after Begin.
	basis     *os.Root
	basisSize int64

	// mu guards the rest. It also keeps cached writers of one file from spinning on the kernel's lock.
	mu     sync.Mutex
	staged bool // it exists in the partial folder
	// stored counts the bytes accounted for, and room those that the staged file has been given.
	stored, room int64
	kept         []keptRange
}

// NewDestination touches nothing until Begin.
func NewDestination(path string) *Destination { return &Destination{path: path} }

// Begin implements [folder.Destination].
func (d *Destination) Begin(ctx context.Context, manifest folder.Manifest) error {
	if err := checkNames(manifest); err != nil {
		return err
	}
	d.manifest, d.items = manifest, make([]item, len(manifest))
	if err := d.openRoot(); err != nil {
		return describe("pull into", d.path, err)
	}
	if err := d.survey(ctx); err != nil {
		return err
	}
	if err := d.openPartial(); err != nil {
		return describe("use", filepath.Join(d.path, partialName), err)
	}
	return d.adoptFolder(ctx, ".")
}

// checkNames refuses what is a plain name to the protocol but not here, such as `a\b` on Windows.
func checkNames(manifest folder.Manifest) error {
	for _, entry := range manifest[1:] {
		_, name := entry.Split()
		if entry.Kind != folder.Omitted && (folder.IsReserved(entry.Path) || !filepath.IsLocal(name) || filepath.Base(name) != name) {
			return describe("create", entry.Path, errors.New("the name is not allowed here"))
		}
	}
	return nil
}

func (d *Destination) openRoot() error {
	info, err := os.Stat(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		// It is no more open to others than the served folder is.
		err = makeFolder(d.path, d.manifest[0].Mode.Perm()|0o700)
	} else if err == nil && !info.IsDir() {
		err = errors.New("not a folder")
	}
	if err != nil {
		return err
	}
	if d.root, err = os.OpenRoot(d.path); err != nil {
		return err
	}
	if d.lock, err = lock(d.root); err != nil {
		return err
	}
	d.syncer, err = newSyncer(d.root, d.manifest)
	return err
}

// makeFolder is [os.MkdirAll], but durable, and with a mode for the last folder alone.
func makeFolder(path string, mode fs.FileMode) error {
	parent, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(os.PathSeparator)))
	parent = cmp.Or(parent, ".")
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && name != "" {
		if err := makeFolder(parent, 0o777); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	f, err := os.Open(parent)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a drop box, which can be written but not opened
	} else if err != nil {
		return err
	}
	defer f.Close()
	return syncReadOnly(f)
}

// Close implements [folder.Destination].
func (d *Destination) Close() error {
	var err error
	if d.partial != nil {
		err = d.partial.Close()
		// This succeeds only if there is nothing to resume.
		_ = d.root.Remove(partialName)
	}
	if d.syncer != nil {
		err = errors.Join(err, d.syncer.top.Close())
	}
	if d.lock != nil {
		err = errors.Join(err, d.lock.Close())
	}
	if d.root != nil {
		err = errors.Join(err, d.root.Close())
	}
	return err
}
