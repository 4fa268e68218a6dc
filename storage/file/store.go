package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
)

// batchBytes is the most that one call of the system moves.
const batchBytes = 1 << 20

type store struct {
	source
	direct, durable, noRing bool
	depth                   int
	// nameUnsynced says that a durable WRITE has yet to put the folder's entry on disk.
	nameUnsynced atomic.Bool
}

func newStore(from source, opts *Options) *store {
	s := &store{source: from, direct: opts.Direct, durable: opts.Durable, noRing: opts.NoIOUring, depth: cmp.Or(opts.Depth, defaultDepth)}
	// Also if the file was there: another region may have made it a moment ago. Windows can't sync a folder.
	s.nameUnsynced.Store(opts.Create && opts.Durable && runtime.GOOS != "windows")
	return s
}

func (s *store) register(agent *ferry.Agent, opts *Options) (*ferry.Region, error) {
	size, err := s.size()
	if err == nil && s.direct {
		err = s.tryDirect()
	}
	if err != nil {
		return nil, openError(err)
	}
	region, err := agent.RegisterStore(s, cmp.Or(opts.Size, size), &opts.Region)
	if refused, ok := errors.AsType[*ferry.Error](err); ok {
		err = openError(fmt.Errorf("%q: %w", s.name(), refused.Err))
	}
	return region, err
}

func (s *store) tryDirect() error {
	h, err := s.openHandle(ferry.Read)
	if errors.Is(err, ferry.ErrPermission) {
		h, err = s.openHandle(ferry.Write)
	}
	if err != nil {
		return err
	}
	return h.close()
}

func (s *store) Tuning(ferry.Op) ferry.Tuning {
	return ferry.Tuning{BatchBytes: batchBytes, Depth: s.depth}
}

// Begin tries the file, so that what is already wrong moves no byte. A transfer begins all of its
// stores before it moves the first, so only a sole one stays open.
func (s *store) Begin(_ context.Context, access ferry.Access) (ferry.StoreRun, error) {
	h, err := s.openHandle(access.Op)
	if err != nil {
		return nil, err
	}
	if err := s.admit(h, access); err != nil {
		return nil, errors.Join(err, h.close())
	}
	r := &run{store: s, access: access, file: h.identity}
	if access.Sole {
		r.use(h)
		return r, nil
	}
	return r, h.close()
}

func (s *store) admit(h *handle, access ferry.Access) error {
	switch grows := access.End > h.size; {
	case grows && (access.Op == ferry.Read || isBlockDevice(h.info)):
		return fault.New(ferry.ErrOutOfRange, "the %s ends at offset %d, and %q has %d bytes", access.Op, access.End, s.name(), h.size)
	case access.Op == ferry.Write && !isBlockDevice(h.info):
		return failure("write", s.name(), checkSizeLimit(access.End))
	}
	return nil
}

func (s *store) syncName() error {
	path, _ := filepath.Split(s.name())
	folder, err := os.Open(path)
	if err == nil {
		err = cmp.Or(folder.Sync(), folder.Close())
	}
	if err == nil {
		s.nameUnsynced.Store(false)
	}
	return failure("sync the folder of", s.name(), err)
}
