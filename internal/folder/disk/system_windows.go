package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"

	"github.com/ferry/ferry/internal/folder"
)

// lock takes a file, since Windows can't lock a folder. The file goes when its last handle does.
func lock(root *os.Root) (io.Closer, error) {
	f, err := root.OpenFile(folder.LockName, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil, errLocked
	} else if err != nil {
		return nil, err
	}
	return f, nil
}

// hasOtherNames would need a handle to know.
func hasOtherNames(fs.FileInfo) bool { return false }

// syncReadOnly does nothing, since Windows syncs only through a handle that may write.
func syncReadOnly(*os.File) error { return nil }
