package ferry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ferry/ferry/internal/fault"
)

// The kinds of failure, for [errors.Is]. An operation that its context ended wraps the context's
// error instead.
var (
	// ErrInvalid is a malformed request, option, ticket or key.
	ErrInvalid = fault.ErrInvalid
	// ErrOutOfRange is a block outside its region, a bad index, an overflow, or memory that is no
	// longer mapped.
	ErrOutOfRange = fault.ErrOutOfRange
	// ErrPermission is an access that the region's protections forbid.
	ErrPermission = fault.ErrPermission
	// ErrNotFound is an unknown name or handler.
	ErrNotFound = fault.ErrNotFound
	// ErrStale is a key that its owner does not hold: closed, forged, or another agent's. It is
	// also a large message that its sender has cancelled.
	ErrStale = fault.ErrStale
	// ErrBusy is a transfer that is already running, or an address or region that is in use.
	ErrBusy = fault.ErrBusy
	// ErrPeerLost is a peer that ended, closed the session, or stayed silent too long.
	ErrPeerLost = fault.ErrPeerLost
	// ErrUnreachable is a peer or a region to which no allowed route leads.
	ErrUnreachable = fault.ErrUnreachable
	// ErrAuth is a secret that the two agents do not share.
	ErrAuth = fault.ErrAuth
	// ErrClosed is an agent or peer that this side has closed.
	ErrClosed = fault.ErrClosed
	// ErrLimit is a size past ferry's limits, or a resource of the system that has run out.
	ErrLimit = fault.ErrLimit
	// ErrTruncated is a message longer than the buffer for it.
	ErrTruncated = fault.ErrTruncated
	// ErrWouldBlock is the answer of a call that does not wait, when it would have to.
	ErrWouldBlock = fault.ErrWouldBlock
)

// Error is the type of ferry's errors, for [errors.As]. Only the [ErrWouldBlock] of a call that does not
// wait, and a stream's [io.EOF], come bare.
type Error struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Op is the operation, such as "read" or "connect".
	Op string
	// Peer and Route are empty where they don't apply or are not known.
	Peer, Route string
	// Block is the first block at fault, counted through the request, or through the list for
	// [NewList] and [Peer.Prepare]. It is -1 if no one block is.
	Block int64
	// Err is the cause.
	Err error
}

// Error gives the operation, then the peer, route and block where they are known, then the cause.
func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString("ferry: " + e.Op)
	if e.Peer != "" {
		fmt.Fprintf(&text, ", peer %q", e.Peer)
	}
	if e.Route != "" {
		text.WriteString(", route " + e.Route)
	}
	if e.Block >= 0 {
		fmt.Fprintf(&text, ", block %d", e.Block)
	}
	return fmt.Sprintf("%s: %v", &text, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Timeout says whether a deadline ended the operation. With Temporary it makes a [net.Error].
func (e *Error) Timeout() bool {
	return errors.Is(e.Err, os.ErrDeadlineExceeded) || errors.Is(e.Err, context.DeadlineExceeded)
}

// Temporary equals Timeout. It is there only because [net.Error] demands it.
func (e *Error) Temporary() bool { return e.Timeout() }

func newError(op, peer, route string, cause error) error {
	e := &Error{Op: op, Peer: peer, Route: route, Block: -1, Err: cause}
	if at, ok := errors.AsType[*fault.AtBlock](cause); ok {
		e.Block = at.Block
	}
	return e
}

func wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return newError(op, "", "", err)
}

// wrap is for an agent's operations and a peer's. It counts the error.
func (r *receiver) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return r.failure(op, err)
}

func (r *receiver) failure(op string, err error) error {
	r.hub.Failures.Add(op, 0, err)
	return newError(op, r.channel.Name(), "", err)
}

// wrap leaves the counting to the run, since its outcome may be asked for often or never.
func (t *Transfer) wrap(err error) error {
	if err == nil {
		return nil
	}
	return newError(t.op.String(), t.peer.Name(), t.core.Stats().Route, err)
}
