//go:build linux

package nixl

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// Status has NIXL's numbers.
type Status int32

// The statuses.
const (
	Success          Status = 0
	InProgress       Status = 1
	NotPosted        Status = -1
	InvalidParam     Status = -2
	Backend          Status = -3
	NotFound         Status = -4
	Mismatch         Status = -5
	RepostActive     Status = -7
	RemoteDisconnect Status = -10
	Cancelled        Status = -11
)

type statusError struct {
	error
	status Status
}

func (e statusError) Unwrap() error { return e.error }

func refuse(status Status, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// StatusOf says which of NIXL's errors stands for err.
func StatusOf(err error) Status {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	switch {
	case err == nil:
		return Success
	case errors.Is(err, ferry.ErrPeerLost):
		return RemoteDisconnect
	case errors.Is(err, context.Canceled):
		return Cancelled
	case errors.Is(err, ferry.ErrInvalid):
		return InvalidParam
	}
	return Backend
}

// badRequest is for the errors of a list or a transfer that is being made.
func badRequest(err error) error {
	switch {
	case err == nil || errors.Is(err, ferry.ErrPeerLost):
		return err
	case errors.Is(err, ferry.ErrStale):
		return refuse(NotFound, "the memory has been deregistered: %w", err)
	}
	return statusError{err, InvalidParam}
}
