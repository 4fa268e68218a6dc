//go:build !windows

package file

import "syscall"

// exhaustion lists the errors of a resource that has run out.
var exhaustion = []error{
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM,
}
