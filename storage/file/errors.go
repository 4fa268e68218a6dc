package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/ferry/ferry"
)

// classify adds to an error of the system the kind that ferry's callers branch on.
func classify(err error) error {
	isAny := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	var kind error
	switch {
	case isAny(fs.ErrNotExist, syscall.ENOTDIR):
		kind = ferry.ErrNotFound
	case isAny(fs.ErrPermission, syscall.EROFS):
		kind = ferry.ErrPermission
	case isAny(exhaustion...):
		kind = ferry.ErrLimit
	case isAny(io.ErrUnexpectedEOF):
		kind = ferry.ErrOutOfRange
	case isAny(syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL):
		kind = ferry.ErrInvalid
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

func notRegular(path string) error {
	return fmt.Errorf("%w: %s is not a regular file", ferry.ErrInvalid, path)
}

func openError(cause error) error { return &ferry.Error{Op: "open file", Block: -1, Err: cause} }
