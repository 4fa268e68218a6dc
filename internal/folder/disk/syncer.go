package disk

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/folder"
)

// Syncing a whole file system is far quicker than syncing many small files, but waits for other
// programs' data too. So entries are synced one by one if they are few, or large on average.
const (
	fewEntries = 32
	largeFile  = 16 << 20
)

// backlog is how many files may gather before a sync begins beside the pull.
const backlog = 512

// A syncer makes a pull durable, either entry by entry or for the whole file system.
type syncer struct {
	each bool
	// top is opened before the first write, so that a sync through it sees every write's error.
	top *os.File

	unsynced atomic.Int64 // files
	syncing  sync.Mutex
}

func newSyncer(root *os.Root, manifest folder.Manifest) (*syncer, error) {
	_, bytes := manifest.Totals()
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	return &syncer{each: !canSyncFileSystem || int64(len(manifest)) <= fewEntries+bytes/largeFile, top: top}, nil
}

// written is called for each staged file when it is whole.
func (s *syncer) written(f *os.File) error {
	if s.each {
		return f.Sync()
	}
	s.unsynced.Add(1)
	return nil
}

// keepUp lets one caller at a time put the disk to work on a backlog of small files, while the
// others go on. That leaves little for the barrier.
func (s *syncer) keepUp() error {
	if s.unsynced.Load() < backlog || !s.syncing.TryLock() {
		return nil
	}
	defer s.syncing.Unlock()
	s.unsynced.Store(0)
	return syncFileSystem(s.top)
}

// barrier returns when every written file is on disk.
func (s *syncer) barrier() error {
	if s.each {
		return nil
	}
	return syncFileSystem(s.top)
}

// after makes the last change to an entry that is in place.
func (s *syncer) after(root *os.Root, path string, change func() error) error {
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
func (s *syncer) finish() error {
	if !s.each {
		return syncFileSystem(s.top)
	}
	return syncReadOnly(s.top)
}
