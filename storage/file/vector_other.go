//go:build !linux

package file

import (
	"os"

	"github.com/ferry/ferry"
)

func moveVector(f *os.File, op ferry.Op, buffers [][]byte, offset int64) error {
	return moveEach(f, op, buffers, offset)
}
