package disk

import (
	"os"

	"github.com/ferry/ferry/internal/folder"
)

// Syncing a whole file system is far quicker than syncing many small files, but waits for other
// programs' data too. So entries are synced one by one if they are few, or large on average.
const (
	fewEntries = 32
	largeFile  = 16 << 20
)

// A syncer makes a pull durable, either entry by entry or for the whole file system.
type syncer struct {
	each bool
	// top is opened before the first write, so that a sync through it sees every write's error.
	top *os.File
}

func newSyncer(root *os.Root, manifest folder.Manifest) (syncer, error) {
	_, bytes := manifest.Totals()
	top, err := root.Open(".")
	return syncer{each: !canSyncFileSystem || int64(len(manifest)) <= fewEntries+bytes/largeFile, top: top}, err
}

// written is called for each staged file when it is whole.
func (s syncer) written(f *os.File) error {
	if !s.each {
		return nil
	}
	return f.Sync()
}

// barrier returns when every written file is on disk.
func (s syncer) barrier() error {
	if s.each {
		return nil
	}
	return syncFileSystem(s.top)
}

// after makes the last change to an entry that is in place.
func (s syncer) after(root *os.Root, path string, change func() error) error {
	if !s.each {
		return change()
	}
	// The change may take away the right to open it.
	f, err := root.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := change(); err != nil {
		return err
	}
	return syncReadOnly(f)
}

// finish returns when every name and mode is on disk.
func (s syncer) finish() error {
	if !s.each {
		return syncFileSystem(s.top)
	}
	return syncReadOnly(s.top)
}
