package sys

import "syscall"

// Retried repeats a call that a signal has interrupted, as happens to files on FUSE and CIFS.
func Retried(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); err != syscall.EINTR { //nolint:errorlint // a bare errno
			return n, err
		}
	}
}
