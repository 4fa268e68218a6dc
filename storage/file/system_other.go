//go:build !linux

package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/ferry/ferry"
)

// Direct I/O and block devices are refused at opening, so what serves them is never reached.

const directFlag = 0

type ring struct{}

func startRing(ferry.Op, int) (*ring, error)                              { return nil, errors.ErrUnsupported }
func (*ring) move(_ context.Context, _ descriptor, all []vector) []vector { return all }
func (*ring) stop()                                                       {}
func allowWaiting(descriptor)                                             {}

// moveSome moves the first buffer.
func moveSome(d descriptor, op ferry.Op, v vector) (int, error) {
	if op == ferry.Write {
		return d.WriteAt(v.buffers[0], v.offset)
	}
	moved, err := d.ReadAt(v.buffers[0], v.offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return moved, err
}

// modeOf leaves it to the reads and writes to refuse what the descriptor can't do.
func modeOf(*os.File) (mode, error) { return mode{reads: true, writes: true}, nil }

func reopen(*os.File, ferry.Op, bool) (descriptor, error) { return descriptor{}, errors.ErrUnsupported }

func traitsOf(*os.File) (birth, alignment) { return birth{}, alignment{} }

func isBlockDevice(fs.FileInfo) bool { return false }

func deviceSize(*os.File) (int64, error) { return 0, errors.ErrUnsupported }

// checkSizeLimit leaves it to the write to meet the limit.
func checkSizeLimit(int64) error { return nil }

func syncData(f *os.File) error { return f.Sync() }

func evict(*os.File, int64, int64) error { return errors.ErrUnsupported }
