package wire

import (
	"errors"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/printable"
)

// kinds are numbered by their place, so the list only grows at its end. ErrClosed and ErrPeerLost
// speak of the sender's own sessions, and would mislead the receiver.
var kinds = [...]error{
	fault.ErrInvalid, fault.ErrOutOfRange, fault.ErrPermission, fault.ErrNotFound, fault.ErrStale,
	fault.ErrBusy, fault.ErrUnreachable, fault.ErrAuth, fault.ErrLimit, fault.ErrTruncated,
	fault.ErrWouldBlock,
}

const (
	statusOK    = 0
	statusOther = 255
	maxMessage  = 2000
	// MaxStatus bounds an encoded status.
	MaxStatus = 4096
)

// RemoteError is an error that a peer reported.
type RemoteError struct {
	Kind    error
	Message string
	// Handle, if not zero, is the region at fault, and Offset the place in it or fault.Anywhere.
	Handle Handle
	Offset int64
}

func (e *RemoteError) Error() string { return e.Message }
func (e *RemoteError) Unwrap() error { return e.Kind }

// Blame returns err as an error about a place in the region with that handle.
func Blame(handle Handle, offset int64, err error) error {
	if err == nil {
		return nil
	}
	return &RemoteError{Kind: err, Message: err.Error(), Handle: handle, Offset: offset}
}

// Status appends the outcome of a request, which is nil for success.
func (e *Encoder) Status(err error) {
	if err == nil {
		e.U8(statusOK)
		return
	}
	code := uint8(statusOther)
	for i, kind := range kinds {
		if errors.Is(err, kind) {
			code = uint8(i + 1)
			break
		}
	}
	place, ok := errors.AsType[*RemoteError](err)
	if !ok {
		place = &RemoteError{}
	}
	message := err.Error()
	e.U8(code)
	e.U64(uint64(place.Handle))
	e.I64(place.Offset)
	e.Text(message[:min(len(message), maxMessage)])
}

// Status reads an outcome. A peer's text ends up in terminals, so it comes back printable.
func (d *Decoder) Status() error {
	code := int(d.U8())
	if code == statusOK {
		return d.Err()
	}
	err := &RemoteError{Handle: Handle(d.U64()), Offset: d.I64(), Message: "the peer says: " + printable.Line(d.Text())}
	if code <= len(kinds) {
		err.Kind = kinds[code-1]
	}
	return err
}
